package changes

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
)

const pageSize = 100

// list visits the objects as they were at one moment, and returns the list without them.
func (w *watcher) list(ctx context.Context, objects objects, visit func(*unstructured.Unstructured) error) (*unstructured.UnstructuredList, error) {
	options := w.selecting()
	options.Limit = pageSize
	for count := 0; ; {
		page, err := w.page(ctx, objects, options)
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge && options.Limit > 1 {
			options.Limit = max(options.Limit/4, 1)
			continue
		} else if err != nil {
			return nil, err
		}
		count += len(page.Items)
		if err := w.reserve(count); err != nil {
			return nil, err
		}
		for i := range page.Items {
			if err := visit(&page.Items[i]); err != nil {
				return nil, err
			}
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return &unstructured.UnstructuredList{Object: page.Object}, nil
		}
	}
}

func (w *watcher) page(ctx context.Context, objects objects, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if err := w.budgets.pages.Acquire(ctx, w.namespace, 1); err != nil {
		return nil, err
	}
	defer w.budgets.pages.Release(w.namespace, 1)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return objects.List(ctx, options)
}

// survey learns what existed at the position, and announces nothing. A watch that
// has no position starts here.
func (w *watcher) survey(ctx context.Context, objects objects) error {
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
		w.guessed, w.behind = true, true
		w.queue.advance(w.position)
	}
	return nil
}

// newer is false if either version is not a number, as an aggregated API's may not be.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// catchUp announces how the objects differ from what is known. If it fails half
// way, the next attempt does not repeat what it has announced.
func (w *watcher) catchUp(ctx context.Context, objects objects) error {
	if err := w.budgets.catchUps.Acquire(ctx, w.namespace, 1); err != nil {
		return err
	}
	defer w.budgets.catchUps.Release(w.namespace, 1)
	began, differences := metav1.Now().Rfc3339Copy(), 0
	announce := func(change watch.EventType, object *unstructured.Unstructured) error {
		differences++
		_, err := w.announce(ctx, change, object)
		return err
	}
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
			if err := announce(watch.Deleted, tombstone(list, uid, last)); err != nil {
				return err
			}
		}
	}
	// The same moment is listed again, so that no more than a page is held at once.
	_, err = w.list(ctx, exactly{objects, list.GetResourceVersion()}, func(object *unstructured.Unstructured) error {
		switch last, known := w.known[object.GetUID()]; {
		case !known:
			return announce(watch.Added, object)
		case last.resourceVersion != object.GetResourceVersion():
			return announce(watch.Modified, object)
		}
		return nil
	})
	if err != nil {
		return err
	}

	if w.guessed || differences > 0 {
		missed := "changes that were undone or overtaken"
		if w.guessed {
			missed = "deletions, and " + missed + ","
		}
		w.sink.Warn("", api.ReasonEventsMissed, fmt.Sprintf("the API server no longer had the changes since %s; %d differences were found, but %s may have been missed",
			w.position.Time.UTC().Format(time.RFC3339), differences, missed))
	}
	w.expired, w.guessed = false, false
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

// exactly lists objects as they were at a resource version.
type exactly struct {
	objects
	resourceVersion string
}

func (e exactly) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if options.Continue == "" {
		options.ResourceVersion, options.ResourceVersionMatch = e.resourceVersion, metav1.ResourceVersionMatchExact
	}
	return e.objects.List(ctx, options)
}
