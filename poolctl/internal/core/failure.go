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

// Transient reports whether a problem is expected to end by itself, so that calls should wait.
func Transient(reason api.Reason) bool {
	return slices.Contains([]api.Reason{api.ReasonLoading, api.ReasonAwaitingUpload, api.ReasonFetching, api.ReasonBuilding}, reason)
}

const (
	firstBackoff = 5 * time.Second
	maxBackoff   = 5 * time.Minute // +limit=crash-loop-pause
	// A warning stays in status for this long after it last happened.
	warningTTL = time.Minute
)

// A failure is a revision's record of loads that failed in a row.
type failure struct {
	Problem
	count int
	last  time.Time
	// No pod of these templates is claimed for the revision until then. Any other
	// template is worth a try at once: it may have the module that was missing.
	until     time.Time
	templates []string
}

// retriedAtOnce reports whether the last load failed, but may have been unlucky. f may be nil.
func (f *failure) retriedAtOnce() bool { return f != nil && f.count > 0 && !f.until.After(f.last) }

// warning is a problem that shows in status but holds back no claim.
type warning struct {
	Problem
	until time.Time
}

// retryDelay is how long to leave a revision alone after so many failures.
func retryDelay(reason api.Reason, count int) time.Duration {
	var freeRetries int
	switch reason {
	case api.ReasonInvalidSource, api.ReasonSyntaxError, api.ReasonHandlerNotFound,
		api.ReasonModuleNotFound, api.ReasonProtocolMismatch:
		// The same code on the same image will fail again.
		return maxBackoff
	case api.ReasonRelabelFailed:
	case api.ReasonRuntimeExited, api.ReasonLoadInterrupted:
		// A rollout or a drain that takes the pod away looks like this, too.
		freeRetries = 2
	default:
		freeRetries = 1
	}
	if count <= freeRetries {
		return 0
	}
	return backoff.Exponential{Initial: firstBackoff, Max: maxBackoff}.Delay(count - freeRetries)
}

// fail deletes an instance that failed to load, or whose runtime died.
func (c *Core) fail(p *pod, problem Problem) {
	f := p.function
	if f == nil || p.state == deleting {
		c.deleteNow(p)
		return
	}
	switch {
	case p.state == loading:
		c.failColdStart(p, problem.Reason)
		c.recordProblem(p.function, p, problem)
		if r := f.revision(p.claim.GetRevision()); r != nil && r.configures(p) && !p.failedForStore(problem.Reason) {
			c.countFailure(r, p, problem)
		}
	case p.crashed():
		c.recordProblem(p.function, p, problem)
		c.countCrash(p)
	default:
	}
	c.startPostmortem(p, problem)
}

func (c *Core) countFailure(r *revision, p *pod, problem Problem) {
	if r.failure == nil {
		r.failure = &failure{}
	}
	record := r.failure
	// Loads that ran side by side count once.
	if !p.claim.at.Before(record.last) {
		record.count++
	}
	if !c.now.Before(record.until) {
		record.templates = nil
	}
	if !slices.Contains(record.templates, p.Template) {
		record.templates = append(record.templates, p.Template)
	}
	record.Problem, record.last = problem, c.now
	record.until = c.now.Add(retryDelay(problem.Reason, record.count))
}

// backingOffFrom reports whether r must not be tried on a pod of this template now.
func (c *Core) backingOffFrom(r *revision, template string) bool {
	return r.failure != nil && c.now.Before(r.failure.until) && slices.Contains(r.failure.templates, template)
}

// loadBackingOff reports whether r must not be tried now on any pod that its pool will make.
func (c *Core) loadBackingOff(r *revision) bool {
	if r.failure == nil || c.reached(r.failure.until) {
		return false
	}
	return !slices.ContainsFunc(c.pools[r.pool].Templates, func(template string) bool { return !c.backingOffFrom(r, template) })
}

func (c *Core) warn(p *pod, problem Problem) {
	c.recordProblem(p.function, p, problem)
	p.function.warning = &warning{Problem: problem, until: c.now.Add(warningTTL)}
}
