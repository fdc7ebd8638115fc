// Package backoff spaces out the attempts at something that fails. Unlike
// Kubernetes' wait.Backoff, it keeps no state and imports nothing, so it also
// serves the fetcher, poolctl's core, and a message whose attempts a broker counts.
package backoff

import (
	"cmp"
	"time"
)

// Exponential multiplies a delay, from Initial up to Max.
type Exponential struct {
	Initial, Max time.Duration
	// Factor is 2 by default.
	Factor int
}

// Delay returns the pause after that many failures in a row, the first of which earns Initial.
func (e Exponential) Delay(failures int) time.Duration {
	delay, factor := e.Initial, int64(cmp.Or(e.Factor, 2))
	for ; failures > 1 && delay > 0; failures-- {
		if delay > e.Max/time.Duration(factor) {
			return e.Max
		}
		delay *= time.Duration(factor)
	}
	return min(delay, e.Max)
}
