package nats

import (
	"errors"
	"net"
	"sync"

	"simmer.dev/simmer/internal/x/fairshare"
)

const (
	// The connections of a namespace may have read this much that is not yet a whole
	// message. It is above the largest message that NATS allows.
	namespaceIncomingBytes = 72 << 20                   // +limit=nats-incoming-bytes-namespace
	totalIncomingBytes     = 2 * namespaceIncomingBytes // +limit=nats-incoming-bytes-total
	// maxHandshakeBytes is how much a server may send before it has accepted a connection.
	maxHandshakeBytes = 1 << 20
)

var errTooMuchIncoming = errors.New("the namespace's servers send more at once than it may receive")

// A readLimiter bounds what a subscription reads ahead. The server is the tenant's to choose, and
// the NATS client buffers a line or a message of any length.
type readLimiter struct {
	pool      *fairshare.Budget
	namespace string

	mu        sync.Mutex
	read      int64
	connected bool
	closed    bool
}

func (m *readLimiter) add(bytes int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || !m.connected && m.read+bytes > maxHandshakeBytes || !m.pool.TryAcquire(m.namespace, bytes) {
		return false
	}
	m.read += bytes
	return true
}

// reset says that the client has made sense of what it has read, and whether it is connected.
func (m *readLimiter) reset(connected bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pool.Release(m.namespace, m.read)
	m.read, m.connected = 0, connected
}

func (m *readLimiter) close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.reset(false)
}

// A limitedConn fails, after it has called exceeded, once its readLimiter is full.
type limitedConn struct {
	net.Conn
	readLimiter *readLimiter
	exceeded    func()
}

func (c *limitedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.readLimiter.add(int64(n)) {
		c.exceeded()
		return 0, errTooMuchIncoming
	}
	return n, err
}
