package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/source/blobs"
)

// A reviewer plays the API server, for tokens that are named after what is wrong with them.
type reviewer struct{}

func (reviewer) Create(_ context.Context, review *authenticationv1.TokenReview, _ metav1.CreateOptions) (*authenticationv1.TokenReview, error) {
	status := &review.Status
	status.Authenticated, status.Audiences = true, review.Spec.Audiences
	status.User = authenticationv1.UserInfo{Username: "system:serviceaccount:shop:default", Extra: map[string]authenticationv1.ExtraValue{podUIDKey: {"uid"}}}
	switch review.Spec.Token {
	case "expired":
		status.Authenticated = false
	case "another audience":
		status.Audiences = []string{principal.TokenAudience}
	case "another namespace":
		status.User.Username = "system:serviceaccount:shop-2:default"
	case "no pod":
		status.User.Extra = nil
	case "outage":
		return nil, errors.New("the API server is down")
	}
	return review, nil
}

func TestJobsTicketNeedsAPodInItsNamespace(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	f.add("source")
	ticket := f.ticket(principal.Builder, blobs.Scope{Namespace: "shop", Digest: digestOf("source"), Key: "build", Write: true, PodOnly: true})
	for token, want := range map[string]int{
		"": http.StatusForbidden, "expired": http.StatusForbidden, "another audience": http.StatusForbidden,
		"another namespace": http.StatusForbidden, "no pod": http.StatusForbidden, "outage": http.StatusServiceUnavailable,
	} {
		_, getErr := f.AsPod(token).Get(t.Context(), ticket, "shop", digestOf("source"))
		_, putErr := f.AsPod(token).Put(t.Context(), ticket, "shop", "build", strings.NewReader("other"))
		for _, err := range []error{getErr, putErr} {
			if refusal, ok := errors.AsType[*blobs.RefusalError](err); !ok || refusal.Status != want {
				t.Errorf("the token %q: got %v, want status %d", token, err, want)
			}
		}
	}
	job := f.AsPod("good")
	check(must(job.Get(t.Context(), ticket, "shop", digestOf("source"))).Close())
	if got := must(job.Put(t.Context(), ticket, "shop", "build", strings.NewReader("built"))); got.Digest != digestOf("built") {
		t.Errorf("the key stands for %v, not for what the Job built", got)
	}
}
