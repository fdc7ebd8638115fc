package informer

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"simmer.dev/simmer/internal/kube/kinds"
)

// A Budget is what one namespace may have of one kind in a cache.
type Budget struct {
	// Kind is an empty object of the type that the cache is asked for.
	Kind client.Object
	// Bytes is the memory that the objects take after the cache's transform.
	Objects, Bytes int
	// Reported is for a kind whose status tells of an excess. It says whether an
	// object's status does so already.
	Reported func(client.Object) bool
	// Required, if it is set, picks the objects whose absence must be known. While any of a namespace's
	// is left out, the cache has an empty object there that is named Placeholder.
	Required func(client.Object) bool
}

// Placeholder is a name that no stored object can have. Within one watch, the object comes before the first
// Required one leaves the cache, and goes after the last is back.
const Placeholder = "%left-out"

// Scaled returns budgets that are factor times as large.
func Scaled(factor int, budgets []Budget) []Budget {
	budgets = slices.Clone(budgets)
	for i := range budgets {
		budgets[i].Objects *= factor
		budgets[i].Bytes *= factor
	}
	return budgets
}

// An Excess is an object that a cache leaves out.
type Excess struct {
	Budget *Budget
	Kind   schema.GroupVersionKind
	types.NamespacedName
	UID             types.UID
	Generation      int64
	ResourceVersion string
}

// A Limiter bounds the memory that one namespace can take in a cache. Objects are
// transformed as they arrive, so no list is ever held whole. Of a kind with a
// Budget, the cache has each namespace's oldest objects that fit, which are the
// same in every replica. The others are absent from it until there is room.
type Limiter struct {
	live    client.Reader
	budgets []Budget

	mu      sync.Mutex // guards sources
	sources []*source  // those with a budget
}

// NewLimiter returns a Limiter. It needs no right that the cache does not need.
func NewLimiter(cluster *rest.Config, budgets ...Budget) (*Limiter, error) {
	live, err := client.New(cluster, client.Options{Scheme: kinds.Scheme()})
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	return &Limiter{live: live, budgets: budgets}, nil
}

// Apply returns options for a cache that l bounds. Their transforms are called
// once for each object that arrives.
func (l *Limiter) Apply(options cache.Options) cache.Options {
	options.NewInformer = l.newInformer
	return options
}

// Excess returns the objects that are left out and not Reported: of each kind and
// namespace the oldest, and at most limit.
func (l *Limiter) Excess(limit int) (all []Excess) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sources {
		for _, excess := range s.tracker.Load().excess(limit) {
			excess.Kind = s.kind
			all = append(all, excess)
		}
	}
	return all
}

func (l *Limiter) newInformer(upstream toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	s := &source{upstream: toolscache.ToListerWatcherWithContext(upstream), kind: kindOf(example)}
	for i := range l.budgets {
		if kind := l.budgets[i].Kind; reflect.TypeOf(kind) == reflect.TypeOf(example) && kindOf(kind) == s.kind {
			s.budget = &l.budgets[i]
		}
	}
	s.reset()
	if s.budget != nil {
		s.get = func(ctx context.Context, key types.NamespacedName) (client.Object, error) {
			return l.get(ctx, example, key)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.sources = append(l.sources, s)
	}
	listWatch := &toolscache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
	return sourcedInformer{toolscache.NewSharedIndexInformer(listWatch, example, resync, indexers), s}
}

// kindOf is empty for a type that no component knows.
func kindOf(object runtime.Object) schema.GroupVersionKind {
	kind, _ := apiutil.GVKForObject(object, kinds.Scheme())
	return kind
}

// get returns nil for an object that does not exist. It lists, because a cache's
// owner need not have the right to get.
func (l *Limiter) get(ctx context.Context, example runtime.Object, key types.NamespacedName) (found client.Object, err error) {
	kind := kindOf(example)
	listKind := kind.GroupVersion().WithKind(kind.Kind + "List")
	var list runtime.Object = &metav1.PartialObjectMetadataList{}
	if _, partial := example.(*metav1.PartialObjectMetadata); !partial {
		list, err = kinds.Scheme().New(listKind)
		if err != nil {
			return nil, err
		}
	}
	list.GetObjectKind().SetGroupVersionKind(listKind)
	if err := l.live.List(ctx, list.(client.ObjectList), client.InNamespace(key.Namespace), client.MatchingFields{metav1.ObjectNameField: key.Name}); err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		found = item.(client.Object)
		found.GetObjectKind().SetGroupVersionKind(kind)
		return nil
	})
	return found, err
}

// A sourcedInformer leaves the transform to its source, which sees objects sooner.
type sourcedInformer struct {
	toolscache.SharedIndexInformer
	source *source
}

func (i sourcedInformer) SetTransform(transform toolscache.TransformFunc) error {
	i.source.transform = transform
	return nil
}
