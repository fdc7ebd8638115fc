// Package objects follows the Secrets and ConfigMaps that functions and routes refer to.
// Each has a watch of its own, as in the kubelet, so that no other object's
// content ever reaches poolctl.
package objects

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"simmer.dev/simmer/internal/spec/configuration"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/engine"
	"simmer.dev/simmer/poolctl/internal/pace"
)

const (
	// A watch keeps a buffer as large as its largest event, so one with an event
	// above this is replaced.
	maxWatchBuffer = 16 << 10
	// readPatience is how long the first read of an object holds up that of the next.
	readPatience = 10 * time.Second
)

// A Set tells an engine of the objects that it follows. Its methods do not block.
type Set struct {
	cluster kubernetes.Interface
	engine  *engine.Engine
	// reads bounds the objects that have been asked for, and not yet counted against a budget.
	reads *pace.Gate

	mu    sync.Mutex // guards stops
	stops map[core.ObjectKey]context.CancelFunc
}

// NewSet returns a set that follows nothing.
func NewSet(cluster kubernetes.Interface, e *engine.Engine) *Set {
	return &Set{cluster: cluster, engine: e, stops: map[core.ObjectKey]context.CancelFunc{}, reads: pace.NewGate(readPatience)}
}

// Follow reports an object's content, or its absence, and then each change, until
// Unfollow or the end of ctx.
func (s *Set) Follow(ctx context.Context, key core.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, s.stops[key] = context.WithCancel(ctx)
	go s.follow(ctx, key)
}

func (s *Set) follow(ctx context.Context, key core.ObjectKey) {
	leave, err := s.reads.Enter(ctx, key.Namespace)
	if err != nil {
		return
	}
	defer leave()
	Watch(ctx, s.cluster, key, func(content *configuration.Content, err error) {
		defer leave()
		s.engine.Change(func(c *core.Core) {
			switch {
			case ctx.Err() != nil: // Checked under the lock, or this could overwrite what a later watch has said.
			case err != nil:
				c.ObjectUnreadable(key, err.Error())
			default:
				c.SetObject(key, content)
			}
		})
	})
}

// Watch calls tell with an object's content, with nil for its absence, or with why
// it cannot be read, and again on each change. It returns when ctx ends.
func Watch(ctx context.Context, cluster kubernetes.Interface, key core.ObjectKey, tell func(*configuration.Content, error)) {
	f := follower{key: key, tell: tell}
	var kind runtime.Object
	var source *cache.ListWatch
	if key.Kind == configuration.Secret {
		kind, source = &corev1.Secret{}, listWatch(f, cluster.CoreV1().Secrets(key.Namespace))
	} else {
		kind, source = &corev1.ConfigMap{}, listWatch(f, cluster.CoreV1().ConfigMaps(key.Namespace))
	}
	options := cache.ReflectorOptions{Name: key.Namespace + "/" + key.Name}
	cache.NewReflectorWithOptions(listThenWatch{source}, kind, f, options).RunWithContext(ctx)
}

// Unfollow ends the reports of an object.
func (s *Set) Unfollow(key core.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stops[key]()
	delete(s.stops, key)
}

type resource[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func listWatch[List runtime.Object](f follower, objects resource[List]) *cache.ListWatch {
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, f.key.Name).String()
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = byName
			if options.ResourceVersion == "0" {
				// That allows any age, and a new leader must not bring back a revoked value.
				options.ResourceVersion = ""
			}
			list, err := objects.List(ctx, options)
			if err != nil {
				f.tell(nil, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = byName
			changes, err := objects.Watch(ctx, options)
			if err != nil {
				return nil, err
			}
			return untilLarge(changes), nil
		},
	}
}

// listThenWatch keeps an object's first content out of its watch.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// untilLarge ends a watch after an event above maxWatchBuffer. The reflector goes on from there.
func untilLarge(in watch.Interface) watch.Interface {
	out := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(out)
	go func() {
		defer close(out)
		defer in.Stop()
		for {
			select {
			case <-proxy.StopChan():
				return
			case event, ok := <-in.ResultChan():
				if !ok {
					return
				}
				sized, _ := event.Object.(interface{ Size() int })
				large := sized != nil && sized.Size() > maxWatchBuffer
				select {
				case out <- event:
				case <-proxy.StopChan():
					return
				}
				if large {
					return
				}
			}
		}
	}()
	return proxy
}

// A follower is a cache.ReflectorStore for one object. It keeps nothing itself.
type follower struct {
	key  core.ObjectKey
	tell func(*configuration.Content, error)
}

func (f follower) Add(object any) error    { return f.set(contentOf(object)) }
func (f follower) Update(object any) error { return f.set(contentOf(object)) }
func (f follower) Delete(any) error        { return f.set(nil) }
func (follower) Resync() error             { return nil }

func (f follower) Replace(objects []any, _ string) error {
	if len(objects) == 0 {
		return f.set(nil)
	}
	return f.set(contentOf(objects[0]))
}

func (f follower) set(content *configuration.Content) error {
	f.tell(content, nil)
	return nil
}

func contentOf(object any) *configuration.Content {
	if secret, ok := object.(*corev1.Secret); ok {
		return &configuration.Content{UID: secret.UID, Data: secret.Data}
	}
	configMap := object.(*corev1.ConfigMap)
	data := make(map[string][]byte, len(configMap.Data))
	for key, text := range configMap.Data {
		data[key] = []byte(text)
	}
	return &configuration.Content{UID: configMap.UID, Data: data, BinaryData: configMap.BinaryData}
}
