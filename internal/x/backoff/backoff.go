// Package backoff spaces out the attempts at something that fails. Unlike
// Kubernetes' wait.Backoff, it keeps no state and imports nothing, so it also
// serves the fetcher, poolctl's core, and a message whose attempts a broker counts.
package backoff

import "time"

// Exponential doubles a delay, from Initial up to Max.
type Exponential struct{ Initial, Max time.Duration }

// Delay returns the pause after that many failures in a row, the first of which earns Initial.
func (e Exponential) Delay(failures int) time.Duration {
	doublings := max(failures-1, 0)
	if e.Initial > e.Max>>doublings {
		return e.Max
	}
	return e.Initial << doublings
}
