package webhook

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestTicketsAreOptionalOnlyWhileAnOlderReplicaMayServe(t *testing.T) {
	deleted := func(grace time.Duration) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(grace)} }
	}
	for name, test := range map[string]struct {
		change func(*corev1.Pod)
		want   bool
	}{
		"an older replica":      {func(*corev1.Pod) {}, true},
		"one that is stopping":  {deleted(time.Hour), true},
		"one on a lost node":    {deleted(-time.Second), false},
		"one that was evicted":  {func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, false},
		"a current one":         {func(pod *corev1.Pod) { pod.Labels["simmer.dev/issues-tickets"] = "true" }, false},
		"a tenant's look-alike": {func(pod *corev1.Pod) { pod.Namespace = "team" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: "system", Name: "webhook", Labels: map[string]string{"app.kubernetes.io/name": "simmer", "app.kubernetes.io/component": "webhook"},
			}}
			test.change(pod)
			optional, err := watchOlderReplicas(t.Context(), fake.NewSimpleClientset(pod), "system")
			if err != nil {
				t.Fatal(err)
			}
			if got := optional(); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}
