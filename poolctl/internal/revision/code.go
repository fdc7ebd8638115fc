package revision

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/inflight"
)

const (
	// maxCodeBytes is the inline code that is kept in memory, for all namespaces.
	maxCodeBytes = 64 << 20 // +limit=inline-code-cache-bytes
	// What the cache spends on each revision and each file, beyond their text.
	entryOverhead = 512
	fileOverhead  = 64

	readTimeout = 10 * time.Second
)

// A CodeCache has the inline code of recent revisions, and reads that of others
// from the API server. When it is full, the namespace that has the most in it loses
// what it used longest ago, so nobody is pushed below an equal share.
type CodeCache struct {
	live    client.Reader
	reads   singleflight.Group
	limiter *inflight.Limiter

	mu         sync.Mutex            // guards the fields below
	partitions map[string]*partition // by namespace
	bytes      int
}

type partition struct {
	byRevision *lru.Cache // from codeKey to v1alpha1.Source
	bytes      int
}

// A codeKey names the function too, since a revision's name is too short to be unique among thousands.
type codeKey struct{ function, revision string }

// NewCodeCache returns an empty cache. live must not be a cache itself.
func NewCodeCache(live client.Reader) *CodeCache {
	return &CodeCache{live: live, limiter: inflight.NewLimiter(readTimeout), partitions: map[string]*partition{}}
}

// Source returns the whole source of a function's revision. It must not be modified.
func (c *CodeCache) Source(ctx context.Context, function types.NamespacedName, r core.Revision) (v1alpha1.Source, error) {
	if !r.Spec.Source.IsZero() {
		return r.Spec.Source, nil
	}
	if source, ok := c.get(function, r.Name); ok {
		return source, nil
	}
	source, err, _ := c.reads.Do(function.String()+"/"+r.Name, func() (any, error) {
		source, err := c.read(ctx, function, r)
		if err != nil {
			return source, fmt.Errorf("read the code of revision %s from the API server: %w", r.Name, err)
		}
		c.put(function, r.Name, source)
		return source, nil
	})
	return source.(v1alpha1.Source), err
}

// read looks in the Function, which has the latest revision, and then in its history.
func (c *CodeCache) read(ctx context.Context, key types.NamespacedName, r core.Revision) (v1alpha1.Source, error) {
	release, err := c.limiter.Acquire(ctx, key.Namespace)
	if err != nil {
		return v1alpha1.Source{}, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var function v1alpha1.Function
	if err := c.live.Get(ctx, key, &function); err != nil {
		return v1alpha1.Source{}, err
	}
	if Prepared(&function, r.Source).Name == r.Name {
		return function.Spec.Source, nil
	}
	var stored appsv1.ControllerRevision
	if err := c.live.Get(ctx, keyOf(&function, r.Name), &stored); err != nil {
		return v1alpha1.Source{}, err
	}
	found := decode(&stored, function.UID)
	if found == nil || found.Name != r.Name {
		return v1alpha1.Source{}, fmt.Errorf("ControllerRevision %s is damaged; update the function", stored.Name)
	}
	return found.Spec.Source, nil
}

func (c *CodeCache) get(function types.NamespacedName, revision string) (v1alpha1.Source, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.partitions[function.Namespace]; p != nil {
		if source, ok := p.byRevision.Get(codeKey{function.Name, revision}); ok {
			return source.(v1alpha1.Source), true
		}
	}
	return v1alpha1.Source{}, false
}

func (c *CodeCache) put(function types.NamespacedName, revision string, source v1alpha1.Source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, key := c.ensurePartition(function.Namespace), codeKey{function.Name, revision}
	if _, ok := p.byRevision.Get(key); ok {
		return
	}
	p.byRevision.Add(key, source)
	c.addBytes(p, cachedSize(source))
	for c.bytes > maxCodeBytes {
		largest := p
		for _, other := range c.partitions {
			if other.bytes > largest.bytes {
				largest = other
			}
		}
		largest.byRevision.RemoveOldest()
	}
}

func (c *CodeCache) ensurePartition(namespace string) *partition {
	if p := c.partitions[namespace]; p != nil {
		return p
	}
	p := &partition{}
	p.byRevision = lru.NewWithEvictionFunc(0, func(_ lru.Key, source any) {
		c.addBytes(p, -cachedSize(source.(v1alpha1.Source)))
		if p.bytes == 0 {
			delete(c.partitions, namespace)
		}
	})
	c.partitions[namespace] = p
	return p
}

func (c *CodeCache) addBytes(p *partition, bytes int) {
	p.bytes += bytes
	c.bytes += bytes
}

func cachedSize(source v1alpha1.Source) int {
	bytes := entryOverhead + sizeOf(&source)
	for name := range source.Files {
		bytes += fileOverhead + len(name)
	}
	return bytes
}
