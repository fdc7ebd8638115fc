package core

import (
	"fmt"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

const (
	// crashLoopAfter is how many instances must crash in a row, with none that works in between.
	crashLoopAfter = 3 // +limit=crash-loop-crashes
	// An instance works once it has answered provenCalls, or has outlived its first answer by provenAfter.
	provenCalls = 5
	provenAfter = 10 * time.Second
	// crashResetAfter is how long after the last crash the count starts again, as in the kubelet.
	crashResetAfter = 10 * time.Minute
)

// crashes is a revision's record of instances that loaded and then died, in a row.
type crashes struct {
	count int
	last  time.Time
	// No pod is claimed for the revision until then.
	until time.Time
}

func (c crashes) resetAt() time.Time { return c.last.Add(crashResetAfter) }

// A healthState is what routers have reported of an instance.
type healthState struct {
	// answered counts its answers, up to provenCalls. provenAt is when it will have shown
	// that it works, and is zero before its first answer and once it has.
	answered int
	provenAt time.Time
	// fault is why a router first gave it up, and faultedAt when.
	fault     rpc.Fault
	faultedAt time.Time
}

var crashLoop = Problem{Reason: api.ReasonCrashLoop, Summary: fmt.Sprintf(
	"the function's process has ended %d or more times in a row, so it is started ever more slowly; check its last failure and its memory limit",
	crashLoopAfter)}

// crashed reports whether p was in use when its runtime ended. A router may have seen that first.
func (p *pod) crashed() bool {
	spentUnanswered := p.health.fault == rpc.Fault_FAULT_SPENT && p.health.answered == 0
	return p.state == serving || p.state == draining && (p.health.fault == rpc.Fault_FAULT_GONE || spentUnanswered)
}

func (c *Core) countCrash(p *pod) {
	r := p.function.revision(p.claim.GetRevision())
	// Instances that ran side by side count once.
	if r == nil || !r.configures(p) || p.claim.at.Before(r.crashes.last) {
		return
	}
	if c.reached(r.crashes.resetAt()) {
		r.crashes.count = 0
	}
	r.crashes.count++
	r.crashes.last = c.now
	if !p.health.faultedAt.IsZero() {
		r.crashes.last = p.health.faultedAt
	}
	r.crashes.until = c.now.Add(retryDelay(api.ReasonRuntimeExited, r.crashes.count))
}

// noteAnswers records that p has answered more calls.
func (c *Core) noteAnswers(p *pod, calls int) {
	if calls <= 0 {
		return
	}
	if p.health.answered == 0 {
		p.health.provenAt = c.now.Add(provenAfter)
	}
	p.health.answered = min(p.health.answered+calls, provenCalls)
	if p.health.answered == provenCalls || p.claim.GetSingleUse() {
		p.endCrashLoop()
	}
}

// endCrashLoop is called when p has shown that its revision works.
func (p *pod) endCrashLoop() {
	p.health.provenAt = time.Time{}
	if r := p.function.revision(p.claim.GetRevision()); r != nil && r.configures(p) {
		r.crashes = crashes{}
	}
}

// crashLooping reports whether r's instances keep dying. It then gets one at a time.
func (c *Core) crashLooping(r *revision) bool {
	return r.crashes.count >= crashLoopAfter && !c.reached(r.crashes.resetAt())
}

// crashBackingOff reports whether r must get no pod now, because of its crashes.
func (c *Core) crashBackingOff(r *revision) bool {
	return c.crashLooping(r) && !c.reached(r.crashes.until)
}

// forgetCrashes is called when pl has a new template, which may have the memory that was lacking.
func (pl *pool) forgetCrashes() {
	for f := range pl.functions {
		for _, r := range f.revisions() {
			if r.pool == pl.key {
				r.crashes = crashes{}
			}
		}
	}
}
