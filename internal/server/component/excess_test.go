package component

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
)

func TestExcessGetsAStatusEachAndOneEventForItsKind(t *testing.T) {
	patched, recorder := map[string]*v1alpha1.Function{}, events.NewFakeRecorder(10)
	r := &excessReporter{component: "simmer-poolctl", events: recorder, reminded: cache.NewExpiring()}
	r.client = interceptor.NewClient(nil, interceptor.Funcs{
		SubResourcePatch: func(_ context.Context, _ client.Client, _ string, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			data, _ := patch.Data(object)
			patched[object.GetName()] = &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{Generation: 3}}
			return json.Unmarshal(data, patched[object.GetName()])
		},
	})
	functions := &informer.Budget{Objects: 7, Bytes: 2 << 20, Reported: func(client.Object) bool { return false }}
	for _, excess := range []informer.Excess{
		{Budget: functions, Kind: v1alpha1.GroupVersion.WithKind("Function"), NamespacedName: types.NamespacedName{Name: "a"}, Generation: 3},
		{Budget: functions, Kind: v1alpha1.GroupVersion.WithKind("Function"), NamespacedName: types.NamespacedName{Name: "b"}, Generation: 2},
		{Budget: &informer.Budget{}, Kind: corev1.SchemeGroupVersion.WithKind("Pod"), NamespacedName: types.NamespacedName{Name: "c"}},
	} {
		if err := r.report(t.Context(), excess); err != nil {
			t.Fatal(err)
		}
	}
	says := func(name string) bool { return SaysOverBudget(patched[name], patched[name].Status.Conditions) }
	if len(patched) != 2 || !says("a") || says("b") {
		t.Errorf("the patches are %+v, want one for each Function, which holds for its generation", patched)
	}
	if count, first := len(recorder.Events), <-recorder.Events; count != 2 || !strings.HasPrefix(first, "Warning OverBudget simmer-poolctl follows at most 7 Function") {
		t.Errorf("got %d Events, the first %q; want one for each kind", count, first)
	}
}

func TestOneNamespacesEventsUseUpNoneOfAnothers(t *testing.T) {
	written := events.NewFakeRecorder(3 * eventBurst)
	recorder := &limitedRecorder{next: written}
	record := func(namespace string) {
		recorder.Eventf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}, nil, corev1.EventTypeWarning, "Failed", "Run", "")
	}
	for range 2 * eventBurst {
		record("loud")
	}
	loud := len(written.Events)
	record("quiet")
	if loud < eventBurst || loud > eventBurst*3/2 || len(written.Events) != loud+1 {
		t.Errorf("%d Events of the loud namespace were written and %d of the quiet, want about %d and 1", loud, len(written.Events)-loud, eventBurst)
	}
}
