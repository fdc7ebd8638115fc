//go:build !linux

package socket

import "time"

// SetUserTimeout does nothing here, where only the CLI runs, and dials only its own machine.
func (*Conn) SetUserTimeout(time.Duration) {}
