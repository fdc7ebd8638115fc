// Package sizing decides how many instances a function should have: more as
// soon as calls wait, and fewer only once one has gone unneeded for a while.
// It does no I/O and reads no clock.
package sizing

import "time"

// Limits are what a function's owner allows.
type Limits struct {
	// Concurrency is how many calls one instance takes.
	Concurrency int
	// Min and Max bound the instances. Max wins.
	Min, Max int
	// IdleTimeout is how long an instance outlasts the need for it.
	IdleTimeout time.Duration
}

// Instances returns how many instances so many calls at once need.
func (l Limits) Instances(calls int) int {
	return min((calls+l.Concurrency-1)/l.Concurrency, l.Max)
}

// Floor returns how many instances there should be when no call comes.
func (l Limits) Floor() int { return min(l.Min, l.Max) }

// A History remembers one function's demand. Its zero value has seen none.
type History struct {
	// neededAt[n] is when the function last needed more than n instances.
	neededAt []time.Time
	// shortSince is when demand outgrew the instances.
	shortSince time.Time
}

// Need records that so many instances were needed until now.
func (h *History) Need(instances int, now time.Time) {
	for len(h.neededAt) < instances {
		h.neededAt = append(h.neededAt, now)
	}
	for n := range instances {
		h.neededAt[n] = now
	}
}

// Keep returns how many instances to keep while so many calls are active. due
// reports whether a time has come. If it has not, the answer may change then.
func (h *History) Keep(limits Limits, active int, due func(time.Time) bool) int {
	inUse := limits.Instances(active)
	for n := len(h.neededAt); n > inUse && due(h.neededAt[n-1].Add(limits.IdleTimeout)); n-- {
		h.neededAt = h.neededAt[:n-1]
	}
	return min(max(len(h.neededAt), limits.Min), limits.Max)
}

// Shortage reports whether calls wait for instances that the function lacks,
// and since when they have.
func (h *History) Shortage(wanted, have, waiting int, now time.Time) (since time.Time, short bool) {
	if waiting == 0 || wanted <= have {
		h.shortSince = time.Time{}
	} else if h.shortSince.IsZero() {
		h.shortSince = now
	}
	return h.shortSince, !h.shortSince.IsZero()
}
