package cascade

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/kube/kinds"
	"simmer.dev/simmer/internal/spec/routeowner"
)

// getTrimmed reads as from poolctl's cache.
func getTrimmed(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	err := c.Get(ctx, key, object)
	informer.TrimMeta(object, routeowner.Annotation)
	return err
}

func TestRouteGoesOnlyWithTheFunctionThatItHasMet(t *testing.T) {
	const deleted = "deleted"
	for name, test := range map[string]struct {
		annotation, target string
		reference          types.UID
		cached, live       types.UID
		orphaned           bool
		// want is the annotation afterwards.
		want string
	}{
		"as the CLI stores it":           {reference: "f", cached: "f", live: "f", want: "f/r"},
		"newer than the cache":           {reference: "f", live: "f", want: "f/r"},
		"independent":                    {},
		"restored before its function":   {annotation: "old/old", want: "old/old"},
		"restored after its function":    {annotation: "old/old", cached: "f", live: "f", want: "f/r"},
		"restored beside a stale cache":  {annotation: "old/old", cached: "old", want: "old/old"},
		"its function is deleted":        {annotation: "f/r", want: deleted},
		"a namesake has taken its place": {annotation: "f/r", cached: "g", live: "g", want: deleted},
		"pointed at another function":    {annotation: "f/r", target: "other"},
		"orphaned":                       {annotation: "f/r", orphaned: true},
	} {
		t.Run(name, func(t *testing.T) {
			meta := func(uid types.UID) metav1.ObjectMeta {
				return metav1.ObjectMeta{Namespace: "shop", Name: "cart", UID: uid}
			}
			cluster := func(function types.UID, objects ...client.Object) client.WithWatch {
				if function != "" {
					objects = append(objects, &v1alpha1.Function{ObjectMeta: meta(function)})
				}
				return fake.NewClientBuilder().WithScheme(kinds.Scheme()).WithObjects(objects...).Build()
			}
			route := &v1alpha1.Route{ObjectMeta: meta("r"), Spec: v1alpha1.RouteSpec{Function: "cart"}}
			if test.target != "" {
				route.Spec.Function = test.target
			}
			route.Annotations = map[string]string{"team": "shop"}
			if test.annotation != "" {
				route.Annotations[routeowner.Annotation] = test.annotation
			}
			if test.reference != "" {
				route.OwnerReferences = []metav1.OwnerReference{{APIVersion: "simmer.dev/v1alpha1", Kind: "Function", Name: "cart", UID: test.reference}}
			}

			stored := cluster(test.cached, route)
			r := &routes{cached: interceptor.NewClient(stored, interceptor.Funcs{Get: getTrimmed}), live: cluster(test.live)}
			event := &v1alpha1.Function{ObjectMeta: meta("f")}
			queued := r.noteFunction(t.Context(), event)[0]
			if test.orphaned {
				event.DeletionTimestamp, event.Finalizers = new(metav1.Now()), []string{metav1.FinalizerOrphanDependents}
				r.noteFunction(t.Context(), event)
			}
			if _, err := r.Reconcile(t.Context(), queued); err != nil {
				t.Fatal(err)
			}
			for key := range r.orphaning.Range {
				t.Errorf("%s is still remembered", key)
			}
			var after v1alpha1.Route
			err := stored.Get(t.Context(), client.ObjectKeyFromObject(route), &after)
			got := after.Annotations[routeowner.Annotation]
			if apierrors.IsNotFound(err) {
				got = deleted
			} else if after.Annotations["team"] != "shop" {
				t.Errorf("the annotations are %v, without the user's", after.Annotations)
			}
			if got != test.want || len(after.OwnerReferences) > 0 {
				t.Errorf("got %q and the owners %v, want %q and none", got, after.OwnerReferences, test.want)
			}
		})
	}
}
