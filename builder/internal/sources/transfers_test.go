package sources

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
)

func TestOneNamespacesTransfersLeaveWorkersForOthers(t *testing.T) {
	for busy, want := range map[string]bool{namespace: false, "neighbour": true} {
		w := newWorld(t)
		sum := strings.TrimPrefix(w.store.add([]byte("code")).Digest, blobs.DigestPrefix)
		w.add("a", v1alpha1.Source{Upload: &v1alpha1.UploadSource{SHA256: sum}})
		r := &Reconciler{Client: w.Client, Live: w.Client, Store: w.store, Policies: w, Now: time.Now}
		r.initLimits()
		ready := func() bool {
			var function v1alpha1.Function
			result, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: key("a")})
			w.must(err)
			w.must(w.Get(t.Context(), key("a"), &function))
			if result.RequeueAfter == 0 {
				t.Error("the function is never looked at again")
			}
			return function.Status.Source != nil && function.Status.Source.Reason == string(api.ReasonReady)
		}
		r.transfers.TryAcquire(busy, maxTransfers)
		if got := ready(); got != want {
			t.Errorf("while %s has all its transfers, ready = %t", busy, got)
		}
		r.transfers.Release(busy, 1)
		if !ready() {
			t.Errorf("the function is not ready after a transfer of %s has ended", busy)
		}
	}
}
