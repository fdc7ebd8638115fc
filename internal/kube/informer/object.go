package informer

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// A watch keeps a buffer as large as its largest event, so one with an event above this is replaced.
const maxWatchBuffer = 16 << 10

// A Resource is a typed client, such as that of one namespace's Secrets.
type Resource[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// WatchObject calls handle with the named object, with nil for its absence, or with why it
// cannot be read, and again on each change. It asks for that name alone, so RBAC need grant
// no more, and it keeps no copy. It returns when ctx ends.
func WatchObject[T any, List runtime.Object](ctx context.Context, resource Resource[List], name string, handle func(*T, error)) {
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	source := listThenWatch{&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = byName
			if options.ResourceVersion == "0" {
				// That allows any age, and a new process must not bring back a revoked value.
				options.ResourceVersion = ""
			}
			list, err := resource.List(ctx, options)
			if err != nil {
				handle(nil, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = byName
			changes, err := resource.Watch(ctx, options)
			if err != nil {
				return nil, err
			}
			return untilLarge(changes), nil
		},
	}}
	store := objectStore[T]{name: name, handle: handle}
	toolscache.NewReflectorWithOptions(source, new(T), store, toolscache.ReflectorOptions{Name: name}).RunWithContext(ctx)
}

// listThenWatch keeps an object's first content out of its watch.
type listThenWatch struct{ *toolscache.ListWatch }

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

// An objectStore is a ReflectorStore that passes one object on. It checks the
// name, since a fake clientset ignores field selectors.
type objectStore[T any] struct {
	name   string
	handle func(*T, error)
}

func (s objectStore[T]) matches(object any) bool { return object.(metav1.Object).GetName() == s.name }

func (s objectStore[T]) Add(object any) error { return s.Update(object) }
func (objectStore[T]) Resync() error          { return nil }

func (s objectStore[T]) Update(object any) error {
	if s.matches(object) {
		s.handle(object.(*T), nil)
	}
	return nil
}

func (s objectStore[T]) Delete(object any) error {
	if s.matches(object) {
		s.handle(nil, nil)
	}
	return nil
}

func (s objectStore[T]) Replace(objects []any, _ string) error {
	if at := slices.IndexFunc(objects, s.matches); at >= 0 {
		return s.Update(objects[at])
	}
	s.handle(nil, nil)
	return nil
}
