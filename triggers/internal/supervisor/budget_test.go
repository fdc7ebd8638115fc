package supervisor

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

func TestOldestTriggersAreAdmitted(t *testing.T) {
	for excess, tc := range map[string]struct {
		spec v1alpha1.TriggerSpec
		want int
	}{
		"50 watches":             {watching(), 50},
		"100 NATS":               {v1alpha1.TriggerSpec{NATS: &v1alpha1.NATSTrigger{}}, 100},
		"1200 ticks in a minute": {everySecond(), 20},
	} {
		triggers := make([]v1alpha1.Trigger, tc.want+10)
		for i := range triggers {
			triggers[i] = v1alpha1.Trigger{Spec: tc.spec, ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), CreationTimestamp: metav1.Unix(int64(-i), 0)}}
		}
		admitted, refused := admit(triggers)
		if len(admitted) != tc.want || refused[0].trigger.Name != "9" || !strings.HasPrefix(refused[0].excess, excess) {
			t.Errorf("%s: %d are admitted, want %d; the refusals are %v", excess, len(admitted), tc.want, refused)
		}
	}
}

func TestTriggerOverBudgetSaysSoAndRunsOnceThereIsRoom(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lead()
		spec := watching()
		for i := range triggerspec.KindOf(&spec).Budget.Max {
			w.create(fmt.Sprint(i), watching())
		}
		w.create("late", watching())
		w.create("schedule", everySecond())
		w.wantReason("late", api.ReasonOverBudget)
		w.wantReason("0", api.ReasonReady)
		w.wantReason("schedule", api.ReasonReady)
		w.edit("0", func(a *v1alpha1.Trigger) { a.Spec.Suspend = true })
		w.wantReason("late", api.ReasonReady)
	})
}

func TestCacheHoldsNoCopyOfAFunction(t *testing.T) {
	large := map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "code", api.AnnotationFireBody: "code"}
	function := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: large, Labels: large}}
	if _, err := CacheOptions().DefaultTransform(function); err != nil || len(function.Annotations)+len(function.Labels) > 0 {
		t.Errorf("got %+v and %v", function, err)
	}
}
