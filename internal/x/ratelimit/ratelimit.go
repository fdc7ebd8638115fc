// Package ratelimit keeps a token bucket for each of many keys, in bounded memory.
package ratelimit

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// A Rule describes the buckets of a set.
type Rule struct {
	Rate  rate.Limit
	Burst int
	// MaxKeys is how many buckets are kept. The one unused for longest makes room.
	MaxKeys int
}

// Buckets is safe for concurrent use, and its zero value is an empty set.
type Buckets[K comparable] struct {
	mu    sync.Mutex // makes finding or adding a bucket one step
	byKey *lru.Cache
}

// GetOrCreate returns the bucket of a key, which starts full. Every call for one key must
// give the same rule, and every call on one set the same MaxKeys.
func (b *Buckets[K]) GetOrCreate(key K, rule Rule) *rate.Limiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byKey == nil {
		b.byKey = lru.New(rule.MaxKeys)
	}
	if found, ok := b.byKey.Get(key); ok {
		return found.(*rate.Limiter)
	}
	bucket := rate.NewLimiter(rule.Rate, rule.Burst)
	b.byKey.Add(key, bucket)
	return bucket
}
