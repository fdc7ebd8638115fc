package delivery

import (
	"cmp"
	"math/rand/v2"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/backoff"
)

// A Backoff says how often a call is tried, and how far apart.
type Backoff struct {
	// MaxAttempts counts the first call too.
	MaxAttempts int
	delays      backoff.Exponential
}

// NewBackoff fills in the defaults of retry, which may be nil.
func NewBackoff(retry *v1alpha1.Retry) Backoff {
	retry = cmp.Or(retry, &v1alpha1.Retry{})
	b := Backoff{MaxAttempts: cmp.Or(int(retry.MaxAttempts), 10)}
	b.delays.Initial = time.Second
	if retry.Backoff != nil {
		b.delays.Initial = retry.Backoff.Duration
	}
	b.delays.Max = max(b.delays.Initial, time.Minute)
	if retry.MaxBackoff != nil {
		b.delays.Max = retry.MaxBackoff.Duration
	}
	return b
}

// Delay returns the pause after that many failed attempts. It is cut by up to a
// fifth at random, so that calls which failed together do not return together.
func (b Backoff) Delay(failed int) time.Duration {
	wait := b.delays.Delay(failed)
	return wait - rand.N(wait/5+1)
}

// DelayAfter is Delay, or longer if the last attempt's answer asks for that.
func (b Backoff) DelayAfter(failed int, last Result) time.Duration {
	return max(b.Delay(failed), last.retryAfter())
}
