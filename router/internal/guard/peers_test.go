package guard

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func TestInternalRouteAdmitsOnlyItsNamespacesLivePods(t *testing.T) {
	pod := func(namespace, address string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: address},
			Status:     corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: address}}},
		}
	}
	synctest.Test(t, func(t *testing.T) {
		finished, onNode := pod("team", "192.0.2.3"), pod("team", "192.0.2.4")
		finished.Status.Phase, onNode.Spec.HostNetwork = corev1.PodSucceeded, true
		cluster := fake.NewSimpleClientset(pod("team", "192.0.2.1"), pod("other", "192.0.2.2"), finished, onNode)
		f := open(t, Config{Cluster: cluster}, v1alpha1.RouteSpec{Internal: true})
		f.admits(from("192.0.2.1"), "team")
		for _, address := range []string{"192.0.2.2", "192.0.2.3", "192.0.2.4"} {
			r := from(address)
			r.Client = netip.MustParseAddr("192.0.2.1") // No proxy's word counts here.
			f.denies(r, api.ReasonForbidden, address)
		}

		time.AfterFunc(peerLookupTimeout/2, func() { _ = cluster.Tracker().Add(pod("team", "192.0.2.5")) })
		f.admits(from("192.0.2.5"), "team")

		second := f.set.Open(t.Context(), f.route, nil)
		for i, g := range []*Guard{f.Guard, second} {
			g.Close()
			if got := len(f.set.peers.tasks); got != 1-i {
				t.Errorf("got %d watches with %d routes left", got, 1-i)
			}
		}
	})
}
