package informer

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/x/pause"
)

const (
	// pageSize is small because each object may take 1.5 MiB until it is transformed.
	// Only an API server that cannot stream a list is asked for pages.
	pageSize = 25
	// readmitInterval is how soon an object that has come to fit is read again.
	readmitInterval = time.Second
)

// A source stands between the API server and one informer.
type source struct {
	upstream  toolscache.ListerWatcherWithContext
	kind      schema.GroupVersionKind
	transform toolscache.TransformFunc
	// budget and get are nil for a kind that has no limit.
	budget *Budget
	get    func(context.Context, types.NamespacedName) (client.Object, error)

	tracker atomic.Pointer[tracker]
}

// reset is for the start of a list, after which the informer forgets all else.
func (s *source) reset() *tracker {
	t := newTracker(s.budget)
	s.tracker.Store(t)
	return t
}

func (s *source) transformed(object runtime.Object) (client.Object, error) {
	if s.transform == nil {
		return object.(client.Object), nil
	}
	result, err := s.transform(object)
	if err != nil {
		return nil, err
	}
	return result.(client.Object), nil
}

// translate returns what the informer is told of an event.
func (s *source) translate(t *tracker, event watch.Event) ([]watch.Event, error) {
	if event.Type == watch.Bookmark || event.Type == watch.Error {
		return []watch.Event{event}, nil
	}
	object, err := s.transformed(event.Object)
	if err != nil {
		return nil, err
	}
	if s.budget == nil {
		return []watch.Event{{Type: event.Type, Object: object}}, nil
	}
	return t.apply(event.Type, object), nil
}

// list sets no resourceVersion, since with one the API server may ignore the page size.
func (s *source) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	t := s.reset()
	kept := map[types.NamespacedName]runtime.Object{}
	keep := func(item runtime.Object) error {
		events, err := s.translate(t, watch.Event{Type: watch.Added, Object: item})
		for _, event := range events {
			key := client.ObjectKeyFromObject(event.Object.(client.Object))
			if event.Type == watch.Deleted {
				delete(kept, key)
			} else {
				kept[key] = event.Object
			}
		}
		return err
	}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := s.upstream.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItemWithAlloc(page, keep); err != nil {
			return nil, err
		}
		position := page.(metav1.ListInterface)
		options.Continue = position.GetContinue()
		if options.Continue == "" {
			return &metainternal.List{
				ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion()},
				Items:    slices.Collect(maps.Values(kept)),
			}, nil
		}
	}
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	in, err := s.upstream.WatchWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	out := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(out)
	if ptr.Deref(options.SendInitialEvents, false) {
		s.reset()
	}
	t := s.tracker.Load()
	go func() {
		defer close(out)
		defer in.Stop()
		s.relay(ctx, t, in.ResultChan(), out, proxy.StopChan(), options.ResourceVersion)
	}()
	return proxy, nil
}

// relay runs one watch, which has reached the resourceVersion position.
func (s *source) relay(ctx context.Context, t *tracker, in <-chan watch.Event, out chan<- watch.Event, stop <-chan struct{}, position string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	readmitted := make(chan client.Object)
	if s.budget != nil {
		go s.readMissing(ctx, t, readmitted)
	}
	for {
		var events []watch.Event
		select {
		case <-stop:
			return
		case object := <-readmitted:
			events = t.fill(object)
			if events != nil {
				// The informer resumes from the last version that it saw, and this one is old.
				events = append(events, watch.Event{Type: watch.Bookmark, Object: withVersion(object, position)})
			}
		case event, ok := <-in:
			if !ok {
				return
			}
			if object, ok := event.Object.(client.Object); ok {
				position = object.GetResourceVersion()
			}
			var err error
			events, err = s.translate(t, event)
			if err != nil {
				log.FromContext(ctx).Error(err, "Cannot transform an object", "kind", s.kind.Kind)
			}
		}
		for _, event := range events {
			select {
			case out <- event:
			case <-stop:
				return
			}
		}
	}
}

// readMissing reads the objects that have come to fit. It runs beside the watch,
// so that other namespaces' events do not wait for it.
func (s *source) readMissing(ctx context.Context, t *tracker, out chan<- client.Object) {
	for pause.For(ctx, readmitInterval) {
		for _, key := range t.missingKeys() {
			object, err := s.get(ctx, key)
			if object != nil {
				object, err = s.transformed(object)
			}
			if err != nil {
				log.FromContext(ctx).Info("Cannot read an object that now fits its budget", "kind", s.kind.Kind, "name", key.String(), "cause", err.Error())
				break
			}
			if object == nil {
				continue // The watch will say so.
			}
			select {
			case out <- object:
			case <-ctx.Done():
				return
			}
		}
	}
}
