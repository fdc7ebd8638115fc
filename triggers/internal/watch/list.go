package watch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/pause"
)

const (
	pageSize = 100
	// rereadPause lets a full queue drain, so that a page is not read again for each event.
	rereadPause = time.Second
)

// list visits the objects as they were at one moment, and returns the list without them.
//
// Pages are shared with other namespaces, so visit must not wait. If it returns a *queueFullError,
// the page is let go until there is room, and is then visited again from its start.
func (w *watcher) list(ctx context.Context, objects objects, visit func(*unstructured.Unstructured) error) (*unstructured.UnstructuredList, error) {
	options := w.listOptions()
	options.Limit = pageSize
	for count := 0; ; {
		page, visited, err := w.visitPage(ctx, objects, options, count, visit)
		if full, ok := errors.AsType[*queueFullError](err); ok {
			if err := full.wait(); err != nil {
				return nil, err
			}
			if !pause.For(ctx, rereadPause) {
				return nil, ctx.Err()
			}
			continue
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge && options.Limit > 1 {
			options.Limit = max(options.Limit/4, 1)
			continue
		} else if err != nil {
			return nil, err
		}
		count += visited
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return page, nil
		}
	}
}

// visitPage visits the page that follows earlier objects, and returns it without its own.
func (w *watcher) visitPage(
	ctx context.Context, objects objects, options metav1.ListOptions, earlier int, visit func(*unstructured.Unstructured) error,
) (_ *unstructured.UnstructuredList, visited int, _ error) {
	if err := w.budgets.pages.Acquire(ctx, w.namespace, 1); err != nil {
		return nil, 0, err
	}
	defer w.budgets.pages.Release(w.namespace, 1)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	page, err := objects.List(ctx, options)
	if err != nil {
		return nil, 0, err
	}
	if err := w.reserve(earlier + len(page.Items)); err != nil {
		return nil, 0, err
	}
	for i := range page.Items {
		if err := visit(&page.Items[i]); err != nil {
			return nil, 0, err
		}
	}
	return &unstructured.UnstructuredList{Object: page.Object}, len(page.Items), nil
}

// initialList learns what existed at the position, and queues nothing. A watch that
// has no position starts here.
func (w *watcher) initialList(ctx context.Context, objects objects) error {
	began, known := metav1.Now().Rfc3339Copy(), map[types.UID]version{}
	list, err := w.list(ctx, objects, func(object *unstructured.Unstructured) error {
		created := object.GetCreationTimestamp()
		switch {
		case !newer(object.GetResourceVersion(), w.position.ResourceVersion):
			known[object.GetUID()] = versionOf(object)
		case created.Before(&w.position.Time):
			known[object.GetUID()] = version{namespace: object.GetNamespace(), name: object.GetName()}
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.known = known
	// A position in the future is from another cluster, or from before a restore.
	if w.position.ResourceVersion == "" || newer(w.position.ResourceVersion, list.GetResourceVersion()) {
		w.advance(list.GetResourceVersion(), began)
	} else {
		w.incomplete, w.behind = true, true
		w.queue.advance(w.position)
	}
	return nil
}

// newer is false if either version is not a number, as an aggregated API's may not be.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// relist queues how the objects differ from what is known. If it fails half
// way, the next attempt does not repeat what it has queued.
func (w *watcher) relist(ctx context.Context, objects objects) error {
	began := metav1.Now().Rfc3339Copy()
	// Deletions come first, since a name may have passed to another object.
	present := map[types.UID]bool{}
	list, err := w.list(ctx, objects, func(object *unstructured.Unstructured) error {
		present[object.GetUID()] = true
		return nil
	})
	if err != nil {
		return err
	}
	for uid, last := range w.known {
		if !present[uid] {
			w.differences++
			if _, err := w.enqueue(ctx, watch.Deleted, tombstone(list, uid, last)); err != nil {
				return err
			}
		}
	}
	// The same moment is listed again, so that no more than a page is held at once.
	_, err = w.list(ctx, atVersion{objects, list.GetResourceVersion()}, func(object *unstructured.Unstructured) error {
		switch last, known := w.known[object.GetUID()]; {
		case !known:
			w.differences++
			return w.tryEnqueue(ctx, watch.Added, object)
		case last.resourceVersion != object.GetResourceVersion():
			w.differences++
			return w.tryEnqueue(ctx, watch.Modified, object)
		}
		return nil
	})
	if err != nil {
		return err
	}

	if w.incomplete || w.differences > 0 {
		missed := "changes that were undone or overtaken"
		if w.incomplete {
			missed = "deletions, and " + missed + ","
		}
		w.sink.Warn("", api.ReasonEventsMissed, fmt.Sprintf("the API server no longer had the changes since %s; %d differences were found, but %s may have been missed",
			w.position.Time.UTC().Format(time.RFC3339), w.differences, missed))
	}
	w.expired, w.incomplete, w.differences = false, false, 0
	w.advance(list.GetResourceVersion(), began)
	return nil
}

// tombstone stands for an object whose deletion was not seen.
func tombstone(list *unstructured.UnstructuredList, uid types.UID, last version) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(list.GetAPIVersion())
	object.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
	object.SetNamespace(last.namespace)
	object.SetName(last.name)
	object.SetUID(uid)
	object.SetResourceVersion(list.GetResourceVersion())
	return object
}

// atVersion lists objects as they were at a resource version.
type atVersion struct {
	objects
	resourceVersion string
}

func (e atVersion) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if options.Continue == "" {
		options.ResourceVersion, options.ResourceVersionMatch = e.resourceVersion, metav1.ResourceVersionMatchExact
	}
	return e.objects.List(ctx, options)
}
