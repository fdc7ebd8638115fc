//go:build !linux

package socket

import "time"

// Only the CLI runs here, and it dials only its own machine.

// SetUserTimeout does nothing.
func (*Conn) SetUserTimeout(time.Duration) {}

// Retransmitting is always false.
func (*Conn) Retransmitting() bool { return false }
