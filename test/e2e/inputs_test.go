//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestWebhookAnswersADryRunOfFortyUnicodeParameters(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	var segment strings.Builder
	for i := range 40 {
		fmt.Fprintf(&segment, `{%c%c:[\p{L}\p{N}]{1,255}}`, 'a'+i/26, 'a'+i%26)
	}
	route := h.NewRoute("wide", func(r *v1alpha1.Route) { r.Spec.Host, r.Spec.Path = h.Host(), "/"+segment.String() })
	err := h.Client.Create(h.Context(), route, client.DryRunAll)
	if err == nil {
		t.Fatal("forty such parameters in one segment were admitted")
	}
	mustHold(t, err.Error(), "spec.path", "too large")
}

func TestRepeatedCodeFlagIsRefused(t *testing.T) {
	t.Parallel()
	u := cliUser{harness.New(t), t}
	output, err := u.Try("simmer", "fn", "create", "twice", "--env=none", "--wait=false", "--code", u.returning("1"), "--code", u.returning("2"))
	if err == nil {
		t.Error("the command succeeded")
	}
	mustHold(t, output.Stderr, "--code")
	if got := u.Kubectl("get", "functions.simmer.dev", "--output=name"); got != "" {
		t.Errorf("it created %s", got)
	}
}
