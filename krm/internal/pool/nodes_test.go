package pool

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestNewPodsAvoidTheNodeOfASilentOneForAWhile(t *testing.T) {
	inWorld(t, func(w *world) {
		expectAvoided := func(want ...corev1.NodeSelectorRequirement) {
			t := w.t
			t.Helper()
			w.do(func() {
				for _, pod := range w.pods {
					var got []corev1.NodeSelectorRequirement
					if affinity := pod.Spec.Affinity; affinity != nil {
						got = affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference.MatchFields
					}
					if diff := cmp.Diff(want, got); diff != "" {
						t.Errorf("what %s prefers (-want +got):\n%s", pod.UID, diff)
					}
				}
			})
		}
		p, _ := w.runner()
		w.answers(p, 0, "pod-1")
		w.do(func() {
			w.dead["pod-1"] = true
			for _, pod := range w.pods {
				pod.Spec.NodeName = "lost"
				w.publish(pod)
			}
		})
		w.answers(p, 0, "pod-2")
		expectAvoided(corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: "NotIn", Values: []string{"lost"}})

		w.after(2*ttl + time.Minute)
		w.answers(p, 0, "pod-3")
		expectAvoided()
	})
}
