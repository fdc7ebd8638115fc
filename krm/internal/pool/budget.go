package pool

import (
	"context"
	"fmt"
	"slices"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/slots"
)

// makeRoom reports whether f may have pods. At the limit of images, it retires the
// pods of the one that has been idle for longest, and refuses f's calls if none is idle.
func (p *Pool) makeRoom(ctx context.Context, f *function) bool {
	if f.hasLivePods() {
		return true
	}
	var running int
	var idle []*function
	for _, other := range p.functions {
		if !other.hasLivePods() {
			continue
		}
		running++
		if other.active == 0 && p.warm[other.id] == 0 {
			idle = append(idle, other)
		}
	}
	excess := max(running+1-p.config.MaxImages, 0)
	if excess > len(idle) {
		p.table.Refuse(f.id, &slots.Refusal{Reason: api.ReasonOverBudget, Message: fmt.Sprintf(
			"%d other images are in use, and the limit is %d; try again, or raise --max-images", running-len(idle), p.config.MaxImages)})
		return false
	}
	slices.SortFunc(idle, func(a, b *function) int { return a.lastUsed.Compare(b.lastUsed) })
	for _, other := range idle[:excess] {
		for _, pd := range other.live() {
			p.retire(ctx, other, pd, "another image needs the room")
		}
		p.wake.Send() // This plan may be past it.
	}
	return true
}
