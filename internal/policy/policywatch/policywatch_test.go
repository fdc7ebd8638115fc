package policywatch

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
)

var prod = map[string]string{"tier": "prod"}

// apiServer has every namespace, in the tier prod.
type apiServer struct {
	client.Reader
	gets int
	down error
}

func (s *apiServer) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	s.gets++
	object.SetLabels(prod)
	return s.down
}

func forProd(generation int64) *v1alpha1.Policy {
	return &v1alpha1.Policy{
		ObjectMeta: metav1.ObjectMeta{Name: "prod", Generation: generation},
		Spec: v1alpha1.PolicySpec{
			Mode: v1alpha1.PolicyEnforce, NamespaceSelector: metav1.LabelSelector{MatchLabels: prod},
			Connections: v1alpha1.ConnectionRules{Hosts: []string{"login.example"}},
		},
	}
}

func shop(labels map[string]string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: labels}}
}

func TestNamespaceThatIsTooNewEscapesNoPolicy(t *testing.T) {
	server := &apiServer{}
	w := newWatcher(server)
	if _, err := w.Rules(t.Context(), "shop"); err != nil || server.gets != 0 {
		t.Errorf("with no Policy, got %v after %d calls, want no call", err, server.gets)
	}
	w.setPolicy(forProd(1))
	if rules, err := w.Rules(t.Context(), "shop"); err != nil || len(rules.Names()) != 1 {
		t.Errorf("got %v and %v, want the Policy", rules.Names(), err)
	}
	if got := w.Reach("shop", "login.example:443"); got != policy.Denied {
		t.Errorf("got %d, want Denied", got)
	}
	server.down = errors.New("down")
	if _, err := w.Rules(t.Context(), "shop"); !errors.Is(err, server.down) {
		t.Errorf("got %v, want the API server's error", err)
	}
	w.setNamespace(shop(prod))
	if _, err := w.Rules(t.Context(), "shop"); err != nil || w.Reach("shop", "login.example:443") != policy.Allowed {
		t.Errorf("once the namespace is known, got %v, or a host that is not allowed", err)
	}
}

func TestSubscribersHearOnlyOfWhatMatters(t *testing.T) {
	w := newWatcher(&apiServer{})
	first, second := w.Subscribe(), w.Subscribe()
	for _, step := range []struct {
		name    string
		change  func()
		matters bool
	}{
		{"a namespace with no Policy", func() { w.setNamespace(shop(nil)) }, false},
		{"a new Policy", func() { w.setPolicy(forProd(1)) }, true},
		{"its status", func() { w.setPolicy(forProd(1)) }, false},
		{"its spec, twice", func() { w.setPolicy(forProd(2)); w.setPolicy(forProd(3)) }, true},
		{"a namespace's labels", func() { w.setNamespace(shop(prod)) }, true},
		{"its annotations", func() { w.setNamespace(shop(prod)) }, false},
		{"the last Policy's end", func() { w.removePolicy(forProd(3)) }, true},
	} {
		step.change()
		for _, changes := range []<-chan struct{}{first, second} {
			if heard := len(changes) > 0; heard != step.matters {
				t.Fatalf("%s: heard is %t", step.name, heard)
			} else if heard {
				<-changes
			}
		}
	}
}
