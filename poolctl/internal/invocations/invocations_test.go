package invocations

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestInvocationIsDeletedOnlyOnceItHasExpired(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	created := time.Unix(1e9, 0)
	pass := &v1alpha1.Invocation{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "a", CreationTimestamp: metav1.NewTime(created)}}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(pass).Build()

	for _, step := range []struct {
		age, again time.Duration
		gone       bool
	}{
		{age: 30 * time.Second, again: 90 * time.Second},
		{age: 2 * time.Minute, gone: true},
		{age: time.Hour, gone: true}, // from a stale cache
	} {
		result, err := sweeper{cluster, func() time.Time { return created.Add(step.age) }}.Reconcile(t.Context(), pass)
		gone := apierrors.IsNotFound(cluster.Get(t.Context(), client.ObjectKeyFromObject(pass), &v1alpha1.Invocation{}))
		if err != nil || result.RequeueAfter != step.again || gone != step.gone {
			t.Errorf("at %s: error %v, again after %s, gone %t; want again after %s, gone %t", step.age, err, result.RequeueAfter, gone, step.again, step.gone)
		}
	}
}
