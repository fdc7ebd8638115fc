// Package wakeup tells a goroutine that there is something to look at.
package wakeup

// A Signal merges the wakeups that come while its reader is busy.
type Signal chan struct{}

// New returns a Signal with no wakeup waiting.
func New() Signal { return make(Signal, 1) }

// Send leaves a wakeup for the reader, unless one is waiting. It never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
