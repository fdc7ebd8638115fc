package hooks

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
)

// listing has one Policy that lists these hosts, or none if there are none.
type listing []string

func (l listing) Rules(_ context.Context, namespace string) (policy.Rules, error) {
	p := &v1alpha1.Policy{}
	p.Spec.Mode, p.Spec.Connections.Hosts = v1alpha1.PolicyEnforce, l
	return policy.For([]*v1alpha1.Policy{p}, namespace, nil), nil
}

func TestTriggerIsGivenNoServerThatItPlainlyMayNotDial(t *testing.T) {
	const theirs = "nats://nats.bank.svc"
	allow := admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return admission.Allowed("") })
	for name, tc := range map[string]struct {
		old, url string
		listed   listing
		allowed  bool
	}{
		"its own Service":     {url: "nats://nats,tls://nats.team.svc", allowed: true},
		"another's Service":   {url: theirs},
		"a private address":   {url: "nats://nats,nats://10.0.0.1"},
		"a change to one":     {old: "nats://nats", url: theirs},
		"one that is listed":  {url: theirs, listed: listing{"nats.bank.svc:4222"}, allowed: true},
		"another scheme":      {old: theirs, url: "tls://nats.bank.svc"},
		"a bad list":          {url: theirs + ",nats://", allowed: true}, // The validator says what is wrong.
		"one that was stored": {old: theirs, url: theirs, allowed: true},
	} {
		request := admission.Request{}
		request.Namespace = "team"
		request.Object.Raw = fmt.Appendf(nil, `{"spec":{"nats":{"url":%q}}}`, tc.url)
		request.OldObject.Raw = fmt.Appendf(nil, `{"spec":{"nats":{"url":%q}}}`, tc.old)
		got := checkingBrokers(tc.listed, allow).Handle(t.Context(), request)
		if got.Allowed != tc.allowed || !got.Allowed && !strings.Contains(got.Result.Message, "connections.hosts") {
			t.Errorf("%s: got %+v", name, got.Result)
		}
	}
}
