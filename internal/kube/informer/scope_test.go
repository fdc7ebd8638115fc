package informer

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestWithinGivesEachNamespaceTheSelectorThatAllHad(t *testing.T) {
	pod := &corev1.Pod{}
	wide := cache.Options{ByObject: map[client.Object]cache.ByObject{pod: {Namespaces: map[string]cache.Config{
		"own":               {LabelSelector: labels.Everything()},
		cache.AllNamespaces: {LabelSelector: Having("pool")},
	}}}}
	selectors := func(options cache.Options) map[string]string {
		found := map[string]string{}
		for namespace, config := range options.ByObject[pod].Namespaces {
			found[namespace] = config.LabelSelector.String()
		}
		return found
	}

	narrow := Within([]string{"own", "shop"}, wide)
	if diff := cmp.Diff(map[string]string{"own": "", "shop": "pool"}, selectors(narrow)); diff != "" {
		t.Errorf("selectors (-want +got):\n%s", diff)
	}
	if got := slices.Sorted(maps.Keys(narrow.DefaultNamespaces)); !slices.Equal(got, []string{"own", "shop"}) {
		t.Errorf("other kinds are watched in %q", got)
	}
	if diff := cmp.Diff(map[string]string{"own": "", "": "pool"}, selectors(Within(nil, wide))); diff != "" {
		t.Errorf("selectors with no namespaces (-want +got):\n%s", diff)
	}
}

func TestGrantedLeavesOutWhatIsForbiddenButNeverWidensToAll(t *testing.T) {
	cluster := fake.NewClientset()
	cluster.PrependReactor("create", "selfsubjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SelfSubjectAccessReview)
		review.Status.Allowed = review.Spec.ResourceAttributes.Namespace != "gone"
		return true, review, nil
	})
	granted := func(namespaces ...string) ([]string, error) {
		return Granted(t.Context(), cluster.AuthorizationV1().SelfSubjectAccessReviews(), corev1.Resource("pods"), namespaces)
	}
	if got, err := granted("shop", "gone", "blog"); err != nil || !slices.Equal(got, []string{"shop", "blog"}) {
		t.Errorf("got %q and the error %v, want shop and blog", got, err)
	}
	if got, err := granted(); err != nil || got != nil {
		t.Errorf("got %q and the error %v for no namespaces", got, err)
	}
	if got, err := granted("gone"); err == nil || !strings.Contains(err.Error(), "gone") {
		t.Errorf("got %q and the error %v, want an error that names the namespace", got, err)
	}
}
