package core

import (
	"math"
	"sort"
)

// A bid is one party to a division of slots.
type bid struct {
	demand, held int
	target       int
}

// divide sets the bids' targets, which add up to capacity. Demand is met
// first, and max-min fairly if it cannot all be. What is left moves as little
// as possible, except that everyone gets enough to serve on while poolctl is
// away. Where slots do not divide evenly, earlier bids win.
func divide(capacity int, bids []*bid) {
	if len(bids) == 0 {
		return
	}
	reserve := max(capacity/(2*len(bids)), 1)
	for _, ceiling := range []func(*bid) int{
		func(b *bid) int { return b.demand },
		func(b *bid) int { return min(b.held, 1) },
		func(*bid) int { return reserve },
		func(b *bid) int { return b.held },
		func(*bid) int { return math.MaxInt },
	} {
		capacity -= fill(capacity, bids, ceiling)
	}
}

// fill raises the lowest targets first, each up to its ceiling, as water fills
// a basin. It returns how many of the slots it used.
func fill(slots int, bids []*bid, ceiling func(*bid) int) (used int) {
	rise := func(b *bid, level int) int { return max(min(level, ceiling(b))-b.target, 0) }
	highest := 0
	for _, b := range bids {
		highest = max(highest, b.target)
	}
	// The lowest level that there are not enough slots to reach.
	beyond := sort.Search(highest+slots+1, func(level int) bool {
		cost := 0
		for _, b := range bids {
			cost += rise(b, level)
		}
		return cost > slots
	})
	for _, level := range []int{beyond - 1, beyond} {
		for _, b := range bids {
			n := min(rise(b, level), slots-used)
			b.target += n
			used += n
		}
	}
	return used
}
