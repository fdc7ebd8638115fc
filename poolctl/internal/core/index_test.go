package core

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// checkIndexes fails if what the core keeps up change by change differs from a fresh count.
func (w *world) checkIndexes() {
	for _, pl := range w.core.pools {
		kept := pl.stock
		pl.stock = newStock()
		for p := range pl.pods {
			w.core.restock(p)
		}
		fresh := pl.stock
		pl.stock = kept
		if !maps.Equal(kept.spares.kinds, fresh.spares.kinds) || !maps.Equal(kept.troubled.kinds, fresh.troubled.kinds) ||
			!maps.Equal(kept.unclaimed, fresh.unclaimed) || !maps.Equal(kept.cutOff, fresh.cutOff) {
			w.t.Fatalf("the pool's stock is %+v, but its pods make %+v", kept, fresh)
		}
		var requests, pods int
		for f := range pl.functions {
			for _, want := range f.requests {
				if want.revision.pool == pl.key {
					requests, pods = requests+1, pods+want.pods
				}
			}
		}
		queued := 0
		for _, order := range pl.line.order {
			queued += order.Len()
		}
		if queued != requests || pl.line.pods != pods {
			w.t.Fatalf("the line has %d requests for %d pods, want %d for %d", queued, pl.line.pods, requests, pods)
		}
	}
}

func TestRankingKnowsItsFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, members := newRanking(cmp.Compare[int]), map[int]bool{}
		for _, n := range rapid.SliceOf(rapid.IntRange(0, 20)).Draw(t, "toggled") {
			if members[n] {
				r.remove(n)
				delete(members, n)
			} else {
				r.add(n)
				members[n] = true
			}
			if want := slices.Sorted(maps.Keys(members)); r.Len() != len(want) || len(want) > 0 && r.first() != want[0] {
				t.Fatalf("the ranking holds %v, want a heap of %v", r.members, want)
			}
		}
	})
}
