// Package objects follows the Secrets and ConfigMaps that functions refer to.
// Each has a watch of its own, as in the kubelet, so that no other object's
// content ever reaches poolctl.
package objects

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/spec/configuration"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/engine"
	"simmer.dev/simmer/poolctl/internal/inflight"
)

// readMaxHold is how long the first read of an object holds up that of the next.
const readMaxHold = 10 * time.Second

// A Set tells an engine of the objects that it follows. Its methods do not block.
type Set struct {
	cluster kubernetes.Interface
	engine  *engine.Engine
	// reads bounds the objects that have been asked for, and not yet counted against a budget.
	reads *inflight.Limiter

	mu    sync.Mutex // guards stops
	stops map[core.ObjectKey]context.CancelFunc
}

// NewSet returns a set that follows nothing.
func NewSet(cluster kubernetes.Interface, e *engine.Engine) *Set {
	return &Set{cluster: cluster, engine: e, stops: map[core.ObjectKey]context.CancelFunc{}, reads: inflight.NewLimiter(readMaxHold)}
}

// Follow reports an object's content, or its absence, and then each change, until
// Unfollow or the end of ctx.
func (s *Set) Follow(ctx context.Context, key core.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, s.stops[key] = context.WithCancel(ctx)
	go s.follow(ctx, key)
}

// Unfollow ends the reports of an object.
func (s *Set) Unfollow(key core.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stops[key]()
	delete(s.stops, key)
}

func (s *Set) follow(ctx context.Context, key core.ObjectKey) {
	release, err := s.reads.Acquire(ctx, key.Namespace)
	if err != nil {
		return
	}
	defer release()
	report := func(content *configuration.Content, err error) {
		defer release()
		s.engine.Change(func(c *core.Core) {
			switch {
			case ctx.Err() != nil: // Checked under the lock, or this could overwrite what a later watch has said.
			case err != nil:
				c.ObjectUnreadable(key, err.Error())
			default:
				c.SetObject(key, content)
			}
		})
	}
	if key.Kind == configuration.Secret {
		informer.WatchObject(ctx, s.cluster.CoreV1().Secrets(key.Namespace), key.Name,
			func(secret *corev1.Secret, err error) { report(secretContent(secret), err) })
	} else {
		informer.WatchObject(ctx, s.cluster.CoreV1().ConfigMaps(key.Namespace), key.Name,
			func(configMap *corev1.ConfigMap, err error) { report(configMapContent(configMap), err) })
	}
}

func secretContent(secret *corev1.Secret) *configuration.Content {
	if secret == nil {
		return nil
	}
	return &configuration.Content{UID: secret.UID, Data: secret.Data}
}

func configMapContent(configMap *corev1.ConfigMap) *configuration.Content {
	if configMap == nil {
		return nil
	}
	data := make(map[string][]byte, len(configMap.Data))
	for key, text := range configMap.Data {
		data[key] = []byte(text)
	}
	return &configuration.Content{UID: configMap.UID, Data: data, BinaryData: configMap.BinaryData}
}
