// Package memory shares out a router's memory, so that no caller and no namespace
// can use it up. Calls that have a route are admitted or refused, by Calls. All else
// that a connection holds is Connections' to bound, by closing some.
package memory

import (
	"net/http"
	"net/netip"
)

// These estimate what net/http and the proxy hold, goroutines' stacks included.
const (
	plainConnectionBytes = 24 << 10
	// richConnectionBytes is for one that may speak TLS or HTTP/2.
	richConnectionBytes = 48 << 10
	// streamBytes is the goroutine and the buffers of an HTTP/2 request.
	streamBytes = 16 << 10
	// callBytes is a connection to an instance, and a buffer to relay its response.
	callBytes = 56 << 10
	// FieldBytes is what a header field takes besides its text, with the proxy's copies.
	FieldBytes = 256
	// TunnelBytes is what a WebSocket takes besides its call.
	TunnelBytes = 40 << 10
)

// StreamBufferBytes is how much of an HTTP/2 request's body may arrive before it is read.
const StreamBufferBytes = 128 << 10

// A Share is what one request holds. It is for the goroutine that serves the request.
type Share struct {
	conn *conn // nil unless Connections accepted it
	// requestBytes count against the connection until the call is admitted.
	requestBytes int64
	// lingers is true for HTTP/1, where net/http keeps a request's headers and its response's
	// after the handler has returned, while it sends the last bytes or waits for a body.
	lingers bool

	calls *Calls // nil until it is admitted
	owner owner
	held  int64
}

// Begin counts a request against its connection. The Share must end in End.
func Begin(r *http.Request) Share {
	s := Share{requestBytes: requestBytes(r), lingers: r.ProtoMajor == 1}
	s.conn, _ = r.Context().Value(connKey{}).(*conn)
	s.conn.update(s.requestBytes, 0)
	return s
}

// Admit counts the request against a namespace and a caller, in place of its
// connection or any earlier namespace, if both have room. Nil calls have room for all.
func (s *Share) Admit(calls *Calls, namespace string, caller netip.Addr) bool {
	owner := owner{namespace, network(caller)}
	if calls == nil || s.calls != nil && s.owner == owner {
		return true
	}
	size := s.requestBytes + callBytes + s.conn.baseBytes()
	if !calls.take(owner, size) {
		return false
	}
	if s.calls == nil {
		s.conn.update(-s.requestBytes, 1)
	} else {
		s.calls.release(s.owner, s.held)
	}
	s.calls, s.owner, s.held = calls, owner, size
	return true
}

// Grow counts more bytes for a call that has been admitted, if there is room.
func (s *Share) Grow(bytes int64) bool {
	if s.calls != nil && !s.calls.take(s.owner, bytes) {
		return false
	}
	s.held += bytes
	return true
}

// GrowHeaders is Grow for the headers of a response.
func (s *Share) GrowHeaders(bytes int64) bool {
	if !s.Grow(bytes) {
		return false
	}
	if s.calls != nil {
		s.requestBytes += bytes
	}
	return true
}

// End gives back what the request holds, but for what lingers until its connection is idle.
func (s *Share) End() {
	if s.lingers && s.conn != nil {
		s.conn.lingering.Store(s.requestBytes)
	}
	if s.calls == nil {
		s.conn.update(-s.requestBytes, 0)
		return
	}
	s.calls.release(s.owner, s.held)
	s.conn.update(0, -1)
}

func requestBytes(r *http.Request) int64 {
	// The target is held as it came, unescaped, in segments, and in the fields that repeat it.
	const targetCopies = 16
	size := targetCopies*len(r.RequestURI) + FieldBytes*len(r.Trailer)
	for name, values := range r.Header {
		for _, value := range values {
			size += FieldBytes + len(name) + len(value)
		}
	}
	switch {
	case r.ProtoMajor == 1:
		return int64(size)
	case r.ContentLength < 0:
		return int64(size) + streamBytes + StreamBufferBytes
	default:
		return int64(size) + streamBytes + min(r.ContentLength, StreamBufferBytes)
	}
}

// network stands for one caller, who commonly has a whole /64 of IPv6.
func network(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64)) // That length suits any address.
	return prefix
}
