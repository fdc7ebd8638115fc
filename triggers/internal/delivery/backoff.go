package delivery

import (
	"cmp"
	"math/rand/v2"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
)

// A Backoff says how often a call is tried, and how far apart.
type Backoff struct {
	// MaxAttempts counts the first call too.
	MaxAttempts    int
	first, longest time.Duration
}

// NewBackoff fills in the defaults of retry, which may be nil.
func NewBackoff(retry *v1alpha1.Retry) Backoff {
	retry = cmp.Or(retry, &v1alpha1.Retry{})
	b := Backoff{MaxAttempts: cmp.Or(int(retry.MaxAttempts), 10), first: time.Second}
	if retry.Backoff != nil {
		b.first = retry.Backoff.Duration
	}
	b.longest = max(b.first, time.Minute)
	if retry.MaxBackoff != nil {
		b.longest = retry.MaxBackoff.Duration
	}
	return b
}

// Wait returns the pause after that many failed attempts. It is cut by up to a
// fifth at random, so that calls which failed together do not return together.
func (b Backoff) Wait(failed int) time.Duration {
	wait := b.first
	for ; failed > 1 && wait < b.longest; failed-- {
		wait *= 2
	}
	wait = min(wait, b.longest)
	return wait - rand.N(wait/5+1)
}

// After is Wait, or longer if the last attempt's answer asks for that.
func (b Backoff) After(failed int, last Result) time.Duration {
	return max(b.Wait(failed), last.retryAfter())
}
