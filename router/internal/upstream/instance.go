// Package upstream sends requests to instances. It stands in for
// http.Transport because a router must know whether a failed request can have
// reached the function, and must never send it again if so.
package upstream

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"simmer.dev/simmer/internal/rpc"
)

const (
	dialTimeout = 2 * time.Second
	// A connection on which the pod's kernel has acknowledged nothing for this long is broken.
	silenceLimit = 7 * time.Second
	// A saturated runtime drops some connections. One that has answered nothing
	// for this long is taken to be out of reach.
	unreachableAfter = 5 * time.Second
	// A loader never closes an idle connection, but other servers do, some after
	// only 2 s. A request that crosses the close could not be resent.
	nonLoaderIdleTimeout = time.Second
	// maxIdle bounds the connections that a burst leaves behind for one instance.
	maxIdle = 1024 // +limit=instance-idle-connections
)

// Keepalives give a kernel something to acknowledge while its function works.
var dialer = net.Dialer{Timeout: dialTimeout, KeepAliveConfig: net.KeepAliveConfig{
	Enable: true, Idle: silenceLimit - 3*time.Second, Interval: time.Second, Count: 3,
}}

// RetryDelay is the pause before a slot is tried again, after a NotRunError with no fault.
// The instance's loader may be busy with the calls of a router that died.
const RetryDelay = 25 * time.Millisecond

// A NotRunError says that the function did not get the request, so that it can
// go to another instance.
type NotRunError struct {
	// Fault is what the attempt showed to be wrong with the instance, if anything.
	Fault rpc.Fault
	Cause error
}

func (e *NotRunError) Error() string { return "not run: " + e.Cause.Error() }
func (e *NotRunError) Unwrap() error { return e.Cause }

// An Instance holds the connections to one pod. It is safe for concurrent use.
type Instance struct {
	*rpc.Instance
	// open ends when the instance gets no more calls.
	open  context.Context
	close context.CancelFunc
	// handshakes has an element for each WebSocket that the function has yet to answer.
	handshakes chan struct{}
	// prober is nil if nobody asks for probes.
	prober *Prober

	mu           sync.Mutex
	idle         []*conn // the most recently used last
	failingSince time.Time
}

// Open returns an instance with no connections yet.
func Open(instance *rpc.Instance) *Instance {
	open, cancel := context.WithCancel(context.Background())
	return &Instance{Instance: instance, open: open, close: cancel, handshakes: make(chan struct{}, max(instance.GetConcurrency(), 1))}
}

// Close closes idle connections now and the others as their calls end, which
// is how a runtime without a loader learns that it has drained.
func (in *Instance) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.close()
	for _, c := range in.idle {
		c.Close()
	}
	in.idle = nil
}

// hasLoader reports whether the instance runs one of Simmer's loaders.
func (in *Instance) hasLoader() bool { return in.GetToken() != "" }

// acquireConn returns a connection that no call is using.
func (in *Instance) acquireConn(ctx context.Context) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, &NotRunError{Cause: err}
	}
	for c := in.takeIdle(); c != nil; c = in.takeIdle() {
		// No goroutine reads an idle connection, so only the kernel knows whether it is still good.
		if (in.hasLoader() || time.Since(c.idleSince) < nonLoaderIdleTimeout) && c.socket.IsIdle() {
			c.takeBuffers()
			return c, nil
		}
		c.Close()
	}
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(in.open, cancel)()

	c, fault, err := in.dial(attempt)
	switch {
	case err == nil:
		return c, nil
	case attempt.Err() != nil:
		return nil, &NotRunError{Cause: err}
	default:
		return nil, &NotRunError{Fault: fault, Cause: err}
	}
}

func (in *Instance) dial(ctx context.Context) (*conn, rpc.Fault, error) {
	started := time.Now()
	tcp, err := dialer.DialContext(ctx, "tcp", in.GetAddress())
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return nil, in.recordDialTimeout(started), err
	} else if err != nil {
		return nil, faultOf(err), err
	}
	c, err := newConn(tcp.(*net.TCPConn))
	if err != nil {
		return nil, rpc.Fault_FAULT_NONE, err
	}
	if in.prober != nil {
		c.untrack = in.prober.track(in.GetId(), c)
	}
	if !in.hasLoader() {
		return c, rpc.Fault_FAULT_NONE, nil
	}
	stop := context.AfterFunc(ctx, c.Close)
	err = in.challenge(c)
	if !stop() {
		err = ctx.Err()
	}
	if err == nil {
		return c, rpc.Fault_FAULT_NONE, nil
	}
	c.Close()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, rpc.Fault_FAULT_STUCK, err
	case errors.Is(err, ErrUnreachable):
		return nil, rpc.Fault_FAULT_UNREACHABLE, err
	default:
		return nil, rpc.Fault_FAULT_GONE, err
	}
}

// faultOf does not blame the instance for the router's own lack of sockets. Nor does it take
// a refusal for the pod's end, since that is also how some NetworkPolicy plugins say no.
func faultOf(dialErr error) rpc.Fault {
	for _, local := range []error{syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.ENOBUFS} {
		if errors.Is(dialErr, local) {
			return rpc.Fault_FAULT_NONE
		}
	}
	return rpc.Fault_FAULT_UNREACHABLE
}

// challenge makes the loader prove that it holds the claim, before it is shown
// the token or a caller's request: a pod's address may pass to another pod.
// A busy runtime answers late, so it has as long as a call would.
func (in *Instance) challenge(c *conn) error {
	nonce := rand.Text()
	c.setDeadline(time.Now().Add(in.GetTimeout().AsDuration()))
	fmt.Fprintf(c.writer, "GET / HTTP/1.1\r\nHost: %s\r\n%s: %s\r\n\r\n", in.GetAddress(), rpc.HeaderChallenge, nonce)
	if err := c.writer.Flush(); err != nil {
		return fmt.Errorf("challenge the loader: %w", err)
	}
	response, err := c.readResponse(http.MethodGet, nil) //nolint:bodyclose // A 204 has no body.
	if err != nil {
		return fmt.Errorf("challenge the loader: %w", err)
	}
	mac := hmac.New(sha256.New, []byte(in.GetToken()))
	mac.Write([]byte(nonce))
	if response.StatusCode != http.StatusNoContent ||
		!hmac.Equal([]byte(response.Header.Get(rpc.HeaderProof)), hex.AppendEncode(nil, mac.Sum(nil))) {
		return errors.New("what answers at the instance's address does not hold the function")
	}
	return nil
}

func (in *Instance) recordDialTimeout(since time.Time) rpc.Fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failingSince.IsZero() {
		in.failingSince = since
	}
	if time.Since(in.failingSince) > unreachableAfter {
		return rpc.Fault_FAULT_UNREACHABLE
	}
	return rpc.Fault_FAULT_NONE
}

func (in *Instance) takeIdle() *conn {
	in.mu.Lock()
	defer in.mu.Unlock()
	last := len(in.idle) - 1
	if last < 0 {
		return nil
	}
	c := in.idle[last]
	in.idle[last], in.idle = nil, in.idle[:last]
	return c
}

// releaseConn takes back the connection of a call that got a response. There are
// never more connections than the instance has slots.
func (in *Instance) releaseConn(c *conn, reusable bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.failingSince = time.Time{}
	if !reusable || in.open.Err() != nil || c.reader.Buffered() > 0 || len(in.idle) == maxIdle {
		c.Close()
		return
	}
	c.returnBuffers()
	c.expectAcks(true)
	c.idleSince = time.Now()
	in.idle = append(in.idle, c)
}
