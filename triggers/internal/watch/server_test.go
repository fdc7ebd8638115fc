package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/triggers/internal/feed"
)

// A server keeps the history of one kind, as an API server does. Resource version
// n is the state after its first n changes.
type server struct {
	budgets sharedBudgets
	// largestPage, unless it is zero, is how many objects fit in a page.
	largestPage int64

	mu        sync.Mutex
	history   []watch.Event
	objects   map[string]*unstructured.Unstructured
	compacted int
	refusal   error
	changed   chan struct{} // closed and replaced with each edit
}

func newServer() *server {
	s := &server{budgets: newBudgets(), objects: map[string]*unstructured.Unstructured{}, changed: make(chan struct{})}
	s.do("+old")
	return s
}

func (s *server) run(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink) {
	follow(ctx, trigger, sink, s.budgets, func(context.Context) (objects, error) { return s, nil })
}

func (s *server) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// do makes changes such as "+a ~a -a", which adds, modifies and deletes the object a.
func (s *server) do(changes string) {
	s.edit(func() {
		for change := range strings.FieldsSeq(changes) {
			name, version := change[1:], strconv.Itoa(len(s.history)+1)
			kind := map[byte]watch.EventType{'+': watch.Added, '~': watch.Modified, '-': watch.Deleted}[change[0]]
			object := s.objects[name].DeepCopy()
			if kind == watch.Added {
				object = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Thing"}}
				object.SetNamespace("shop")
				object.SetName(name)
				object.SetUID(types.UID("uid" + version))
				object.SetCreationTimestamp(metav1.Now())
			}
			object.SetResourceVersion(version)
			s.objects[name], s.history = object, append(s.history, watch.Event{Type: kind, Object: object})
		}
	})
}

func (s *server) compact() { s.edit(func() { s.compacted = len(s.history) }) }

// refuse ends every watch, and fails all requests until it is called with nil.
func (s *server) refuse(err error) { s.edit(func() { s.refusal = err }) }

var errDown = errors.New("connection refused")

func (s *server) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.largestPage > 0 && options.Limit > s.largestPage {
		return nil, &http.MaxBytesError{}
	}
	at, first := len(s.history), 0
	_, _ = fmt.Sscan(options.ResourceVersion+options.Continue, &at, &first) // Both are optional.
	state := map[string]*unstructured.Unstructured{}
	for _, change := range s.history[:at] {
		object := change.Object.(*unstructured.Unstructured)
		state[object.GetName()] = object
		if change.Type == watch.Deleted {
			delete(state, object.GetName())
		}
	}
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "ThingList"}}
	list.SetResourceVersion(strconv.Itoa(at))
	for i, name := range slices.Sorted(maps.Keys(state))[first:] {
		if i == int(options.Limit) {
			list.SetContinue(fmt.Sprint(at, first+i))
			break
		}
		list.Items = append(list.Items, *state[name])
	}
	return list, s.refusal
}

func (s *server) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next, err := strconv.Atoi(options.ResourceVersion)
	if err != nil || s.refusal != nil {
		return nil, errors.Join(err, s.refusal)
	}
	events := make(chan watch.Event)
	timeout := time.After(time.Duration(*options.TimeoutSeconds) * time.Second)
	send := func(event watch.Event) bool {
		select {
		case events <- event:
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		defer close(events)
		for {
			s.mu.Lock()
			history, expired, refused, changed := s.history, next < s.compacted, s.refusal != nil, s.changed
			s.mu.Unlock()
			switch {
			case refused:
				return
			case expired:
				send(watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus})
				return
			case next < len(history):
				if !send(history[next]) {
					return
				}
				next++
				continue
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			case <-timeout:
				bookmark := &unstructured.Unstructured{}
				bookmark.SetResourceVersion(strconv.Itoa(next))
				send(watch.Event{Type: watch.Bookmark, Object: bookmark})
				return
			}
		}
	}()
	return watch.NewProxyWatcher(events), nil
}
