package fairshare

import "testing"

func TestBusyNamespaceHoldsUpOnlyItself(t *testing.T) {
	s := NewSemaphore(3, 2)
	releaseShop, _ := s.TryAcquire("shop", 2)
	if _, ok := s.TryAcquire("shop", 1); ok {
		t.Fatal("a namespace passed its share")
	}
	releaseRival, ok := s.TryAcquire("rival", 1)
	if !ok {
		t.Fatal("one namespace kept another from what was free")
	}
	if _, ok := s.TryAcquire("rival", 1); ok {
		t.Fatal("the namespaces passed the total")
	}
	releaseShop()
	releaseRival()
	release, ok := s.Acquire(t.Context(), "rival", 2)
	if !ok {
		t.Fatal("what was released cannot be acquired")
	}
	release()
	if len(s.shares) != 0 {
		t.Errorf("%d namespaces are remembered, though they hold nothing", len(s.shares))
	}
}
