package core

import (
	"slices"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/backoff"
)

// A Problem says why a function cannot run.
type Problem struct {
	Reason api.Reason
	// Summary gives the cause and the remedy, and may be shown to anyone.
	Summary string
	// Detail is only for those who can read the Function.
	Detail string
}

func (p *Problem) message() string {
	switch {
	case p.Detail == "":
		return p.Summary
	case p.Summary == "":
		return p.Detail
	default:
		return p.Summary + "\n" + p.Detail
	}
}

// Passing reports whether a problem is expected to end by itself, so that calls should wait.
func Passing(reason api.Reason) bool {
	return slices.Contains([]api.Reason{api.ReasonLoading, api.ReasonAwaitingUpload, api.ReasonFetching, api.ReasonBuilding}, reason)
}

const (
	firstBackoff = 5 * time.Second
	maxBackoff   = 5 * time.Minute // +limit=crash-loop-pause
	// Trouble stays in status for this long after it last happened.
	troubleMemory = time.Minute
)

// A failure is a revision's record of loads that failed in a row.
type failure struct {
	Problem
	strikes int
	last    time.Time
	// No pod of these templates is claimed for the revision until then. Any other
	// template is worth a try at once: it may have the module that was missing.
	until     time.Time
	templates []string
}

// retriedAtOnce reports whether the last load failed, but may have been unlucky. f may be nil.
func (f *failure) retriedAtOnce() bool { return f != nil && f.strikes > 0 && !f.until.After(f.last) }

// trouble is a problem that shows in status but holds back no claim.
type trouble struct {
	Problem
	until time.Time
}

// retryDelay is how long to leave a revision alone after so many failures.
func retryDelay(reason api.Reason, strikes int) time.Duration {
	var forgiven int
	switch reason {
	case api.ReasonInvalidSource, api.ReasonSyntaxError, api.ReasonHandlerNotFound,
		api.ReasonModuleNotFound, api.ReasonProtocolMismatch:
		// The same code on the same image will fail again.
		return maxBackoff
	case api.ReasonRelabelFailed:
	case api.ReasonRuntimeExited, api.ReasonLoadInterrupted:
		// A rollout or a drain that takes the pod away looks like this, too.
		forgiven = 2
	default:
		forgiven = 1
	}
	if strikes <= forgiven {
		return 0
	}
	return backoff.Exponential{Initial: firstBackoff, Max: maxBackoff}.Delay(strikes - forgiven)
}

// lose deletes an instance that failed to load, or whose runtime died.
func (c *Core) lose(p *pod, problem Problem) {
	f := p.function
	if f == nil || p.state == deleted {
		c.discard(p)
		return
	}
	switch {
	case p.state == loading:
		c.failColdStart(p, problem.Reason)
		c.record(p, problem.Reason, "pod "+p.Name+": "+problem.message())
		if r := f.revision(p.claim.GetRevision()); r != nil && r.configures(p) {
			c.strike(r, p, problem)
		}
	case p.crashed():
		c.record(p, problem.Reason, "pod "+p.Name+": "+problem.message())
		c.countCrash(p)
	default:
	}
	c.examine(p, problem)
}

func (c *Core) strike(r *revision, p *pod, problem Problem) {
	if r.failure == nil {
		r.failure = &failure{}
	}
	fail := r.failure
	// Loads that ran side by side count once.
	if !p.claimedAt.Before(fail.last) {
		fail.strikes++
	}
	if !c.now.Before(fail.until) {
		fail.templates = nil
	}
	if !slices.Contains(fail.templates, p.Template) {
		fail.templates = append(fail.templates, p.Template)
	}
	fail.Problem, fail.last = problem, c.now
	fail.until = c.now.Add(retryDelay(problem.Reason, fail.strikes))
}

// bars reports whether r must not be tried on a pod of this template now.
func (c *Core) bars(r *revision, template string) bool {
	return r.failure != nil && c.now.Before(r.failure.until) && slices.Contains(r.failure.templates, template)
}

// blocked reports whether r is barred from every pod that its pool will make.
func (c *Core) blocked(f *function, r *revision) bool {
	if r.failure == nil || c.due(f, r.failure.until) {
		return false
	}
	return !slices.ContainsFunc(c.pool(r.pool).Templates, func(template string) bool { return !c.bars(r, template) })
}

func (c *Core) noteTrouble(p *pod, problem Problem) {
	c.record(p, problem.Reason, "pod "+p.Name+": "+problem.message())
	p.function.trouble = &trouble{Problem: problem, until: c.now.Add(troubleMemory)}
}
