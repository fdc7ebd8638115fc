package memory

import (
	"net/netip"
	"sync"
)

// A namespace, and a caller, may hold so many times as much as is left free. So one alone
// gets most of the memory, and the next still finds room. These are the dynamic thresholds
// with which network switches share their buffers.
const (
	namespaceFactor = 4 // +limit=router-memory-namespace-factor
	callerFactor    = 2 // +limit=router-memory-client-factor
)

// A caller may be a proxy that speaks for many. So one that is past its threshold may
// still hold, in each namespace, this fraction of what is left free.
const ownerDivisor = 4

// Calls bounds what waiting and running calls hold. It is safe for concurrent use.
type Calls struct {
	mu          sync.Mutex
	limit, free int64
	namespaces  map[string]int64
	callers     map[netip.Prefix]int64
	owners      map[owner]int64
}

type owner struct {
	namespace string
	caller    netip.Prefix
}

// NewCalls returns room for so many bytes.
func NewCalls(limit int64) *Calls {
	return &Calls{limit: limit, free: limit, namespaces: map[string]int64{}, callers: map[netip.Prefix]int64{}, owners: map[owner]int64{}}
}

// Held returns how many bytes all calls hold.
func (c *Calls) Held() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limit - c.free
}

func (c *Calls) take(o owner, bytes int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.free - bytes
	if c.namespaces[o.namespace]+bytes > namespaceFactor*left {
		return false
	}
	if c.callers[o.caller]+bytes > callerFactor*left && c.owners[o]+bytes > left/ownerDivisor {
		return false
	}
	c.add(o, bytes)
	return true
}

func (c *Calls) release(o owner, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(o, -bytes)
}

func (c *Calls) add(o owner, bytes int64) {
	c.free -= bytes
	addTo(c.namespaces, o.namespace, bytes)
	addTo(c.callers, o.caller, bytes)
	addTo(c.owners, o, bytes)
}

func addTo[K comparable](counts map[K]int64, key K, n int64) {
	if count := counts[key] + n; count != 0 {
		counts[key] = count
	} else {
		delete(counts, key)
	}
}
