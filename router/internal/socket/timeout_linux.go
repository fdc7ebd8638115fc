package socket

import (
	"time"

	"golang.org/x/sys/unix"
)

// SetUserTimeout has the kernel break the connection when written bytes have waited that long,
// for an acknowledgement or for the receiver to make room. Zero restores the default, of many minutes.
func (c *Conn) SetUserTimeout(timeout time.Duration) {
	// It fails only on a connection that is closed, as the next read or write will say.
	_ = c.raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
	})
}

// Retransmitting reports whether written bytes have been sent again and again, and not been acknowledged.
func (c *Conn) Retransmitting() (retransmitting bool) {
	_ = c.raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		retransmitting = err == nil && info.Retransmits > 1
	})
	return retransmitting
}
