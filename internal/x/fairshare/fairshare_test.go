package fairshare

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
)

// takeInTurn has so many namespaces take all that they can, and returns what each got.
func takeInTurn(pool *Budget, namespaces int) []int {
	taken := make([]int, namespaces)
	for i := range taken {
		for pool.TryAcquire(fmt.Sprint(i), 1) {
			taken[i]++
		}
	}
	return taken
}

func TestGreedyNamespacesLeaveRoomForAnother(t *testing.T) {
	got := takeInTurn(New(100, 30), 5)
	if want := []int{30, 30, 20, 10, 5}; !slices.Equal(got, want) {
		t.Errorf("they took %v, want %v", got, want)
	}
}

func TestFullPoolGivesEachNamespaceItsFloorAndNoMore(t *testing.T) {
	pool := NewWithFloor(100, 30, 4)
	got := takeInTurn(pool, 8)
	if want := []int{30, 30, 20, 10, 5, 4, 4, 4}; !slices.Equal(got, want) {
		t.Errorf("they took %v, want %v", got, want)
	}
	if pool.TryAcquire("large", 5) {
		t.Error("an amount above the floor has passed")
	}
}

func TestWaitersAreServedInOrderAndHoldUpNoOtherNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(100, 10)
		pool.TryAcquire("busy", 9)
		results := make(chan string, 3)
		wait := func(ctx context.Context, amount int64) {
			go func() { results <- fmt.Sprint(amount, " ", pool.Acquire(ctx, "busy", amount)) }()
			synctest.Wait()
		}
		want := func(want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(results) > 0 {
				got = append(got, <-results)
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		wait(ctx, 5)
		wait(t.Context(), 1)
		wait(t.Context(), 9)
		want()
		if pool.TryAcquire("busy", 1) || !pool.TryAcquire("quiet", 10) {
			t.Error("want only the other namespace to pass those who wait")
		}
		cancel()
		want("1 <nil>", "5 context canceled")
		pool.Release("busy", 9)
		want("9 <nil>")
	})
}
