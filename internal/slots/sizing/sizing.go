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

// Expire forgets the needs that are IdleTimeout old, apart from those of the calls that
// are active. It returns when the next one expires, or zero if none will.
func (h *History) Expire(limits Limits, active int, now time.Time) (next time.Time) {
	for n := len(h.neededAt); n > limits.Instances(active); n-- {
		if expiry := h.neededAt[n-1].Add(limits.IdleTimeout); now.Before(expiry) {
			return expiry
		}
		h.neededAt = h.neededAt[:n-1]
	}
	return time.Time{}
}

// Keep returns how many instances to keep, for the needs that have not expired.
func (h *History) Keep(limits Limits) int { return min(max(len(h.neededAt), limits.Min), limits.Max) }

// TrackShortage records whether calls now wait for instances that the function lacks.
func (h *History) TrackShortage(wanted, have, waiting int, now time.Time) {
	if waiting == 0 || wanted <= have {
		h.shortSince = time.Time{}
	} else if h.shortSince.IsZero() {
		h.shortSince = now
	}
}

// Shortage reports whether calls wait for instances, and since when they have.
func (h *History) Shortage() (since time.Time, short bool) {
	return h.shortSince, !h.shortSince.IsZero()
}
