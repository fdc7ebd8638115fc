package proxy

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// A bodyStream is a request's body that is passed on as it arrives. The methods
// that say how it went work on nil, for a call that has none.
type bodyStream struct {
	call *call
	body io.Reader

	// mu orders deadlines, so that Interrupt's is the last.
	mu                   sync.Mutex
	reading, interrupted bool
	deadline             time.Time // of the latest read
	// stalled is true if it was interrupted in a read.
	stalled bool
	err     error
}

var errInterrupted = errors.New("the call has ended")

func (s *bodyStream) Read(p []byte) (int, error) {
	s.mu.Lock()
	if s.interrupted {
		s.mu.Unlock()
		return 0, errInterrupted
	}
	s.deadline = time.Now().Add(s.call.Limits.ClientTimeout)
	_ = s.call.control.SetReadDeadline(s.deadline)
	s.reading = true
	s.mu.Unlock()

	n, err := s.body.Read(p)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.reading = false
	if !s.interrupted {
		s.err = err
		if s.call.r.ProtoMajor > 1 {
			// A stream's deadline would end the body even while nobody reads it.
			_ = s.call.control.SetReadDeadline(time.Time{})
		}
	}
	return n, err
}

// Interrupt leaves a connection alone unless a read is waiting on it: a deadline
// that passes ends the connection's context, and with it every later request.
func (s *bodyStream) Interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupted = true
	if s.reading {
		s.stalled = true
		// net/http ends the call's context before a read that timed out returns.
		if !time.Now().Before(s.deadline) {
			s.err = os.ErrDeadlineExceeded
		}
		_ = s.call.control.SetReadDeadline(time.Now())
	}
}

// Trailer has no fields that could pass for the platform's.
func (s *bodyStream) Trailer() http.Header {
	trailer := s.call.r.Trailer.Clone()
	dropPrefixed(trailer, reservedInTrailers...)
	return trailer
}

func (s *bodyStream) ended() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Is(s.err, io.EOF)
}

// failure says how the caller failed to send the body, if it did.
func (s *bodyStream) failure() *failure {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil || errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.call.bodyFailure(s.err)
}

// waitedForCaller reports whether the call ended while the router waited for the
// caller, not for the function.
func (s *bodyStream) waitedForCaller() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stalled
}
