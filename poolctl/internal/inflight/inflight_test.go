package inflight

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// acquireMany has n callers of a namespace acquire, and never release.
func acquireMany(ctx context.Context, l *Limiter, namespace string, n int, admitted *atomic.Int32) {
	for range n {
		go func() {
			if _, err := l.Acquire(ctx, namespace); err == nil {
				admitted.Add(1)
			}
		}()
	}
	synctest.Wait()
}

func TestLimiterBoundsEachNamespaceAndAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		l := NewLimiter(time.Second)
		var admitted atomic.Int32
		for i := 1; i <= 2*maxRequests/maxPerNamespace; i++ {
			acquireMany(ctx, l, strconv.Itoa(i), 1000, &admitted)
			if got, want := int(admitted.Load()), min(i*maxPerNamespace, maxRequests); got != want {
				t.Fatalf("%d of %d namespaces' callers are admitted, want %d", got, i, want)
			}
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if got := admitted.Load(); got != 2*maxRequests {
			t.Errorf("%d are admitted once the first are overdue, want %d", got, 2*maxRequests)
		}
		cancel()
		time.Sleep(time.Minute)
		synctest.Wait()
		if left := l.requests.Len(); left > 0 {
			t.Errorf("%d namespaces still hold or wait", left)
		}
	})
}

func TestReleasingTwiceAdmitsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter(time.Second)
		release, err := l.Acquire(t.Context(), "team")
		if err != nil {
			t.Fatal(err)
		}
		var admitted atomic.Int32
		acquireMany(t.Context(), l, "team", 2*maxPerNamespace, &admitted)
		release()
		release()
		synctest.Wait()
		if got := admitted.Load(); got != maxPerNamespace {
			t.Errorf("%d are admitted, want %d", got, maxPerNamespace)
		}
	})
}
