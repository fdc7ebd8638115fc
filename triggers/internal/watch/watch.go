// Package watch feeds a trigger the changes to Kubernetes objects.
//
// It does not use an informer, which starts by reporting every object, keeps
// them all in memory, and queues without bound.
package watch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
)

const (
	// The API server checks rights only as a watch opens, so watchSeconds is how
	// long one can outlast them.
	watchSeconds   = 60
	requestTimeout = 30 * time.Second
	// maxObjects bounds how many objects a trigger may match. Counting them costs
	// the API server much, so it is not tried again for tooManyPause.
	maxObjects   = 50_000 // +limit=watch-objects
	tooManyPause = 5 * time.Minute
)

// A watcher follows one trigger's objects, on one goroutine.
type watcher struct {
	spec  *v1alpha1.WatchTrigger
	sink  feed.Sink
	queue *queue

	namespace string
	budgets   sharedBudgets
	// reserved is how many objects the watcher has taken of its namespace's budget.
	reserved int

	// position is that of the last change that was queued.
	position v1alpha1.WatchPosition
	// known is what existed there. It is nil before the first list.
	known map[types.UID]version
	// incomplete says that known was worked out from a later list, and so lacks the
	// objects that had been deleted by then.
	incomplete bool
	// expired says that the API server no longer has the changes after position.
	expired bool
	// differences counts what has been queued since it expired.
	differences int
	// behind says that changes may be arriving long after they were made.
	behind bool
}

type version struct{ namespace, name, resourceVersion string }

func follow(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink, budgets sharedBudgets, open func(context.Context) (objects, error)) {
	w := &watcher{
		spec: trigger.Spec.Watch, sink: sink, queue: newQueue(sink, budgets.queued, trigger.Namespace),
		namespace: trigger.Namespace, budgets: budgets,
	}
	w.position.Scope = scope(w.spec)
	if saved := sink.Status().Watch; saved != nil && saved.Scope == w.position.Scope {
		w.position = *saved
	}
	defer w.queue.close()
	defer w.releaseAbove(0)
	feed.Retry(ctx, sink, func() error {
		objects, err := open(ctx)
		if err != nil {
			return err
		}
		err = explain(w.listAndWatch(ctx, objects))
		w.releaseAbove(len(w.known))
		if errors.Is(err, errTooMany) || errors.Is(err, errOverBudget) {
			sink.SetNotReady(err)
			pause.For(ctx, tooManyPause)
		}
		return err
	})
}

// scope changes when a position would no longer mean the same.
func scope(spec *v1alpha1.WatchTrigger) string {
	text := fmt.Appendf(nil, "%q %t", []string{spec.APIVersion, spec.Kind, spec.Namespace, spec.LabelSelector, spec.FieldSelector}, spec.AllNamespaces)
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

var errTooMany = fmt.Errorf("it matches more than %d objects; narrow it with a namespace or a selector", maxObjects)

func explain(err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return feed.Problemf(api.ReasonWatchForbidden, "the ServiceAccount needs the rights to list and watch: %w", err)
	case errors.Is(err, errOverBudget):
		return feed.Problemf(api.ReasonOverBudget, "cannot watch: %w", err)
	case apierrors.IsBadRequest(err), apierrors.IsNotFound(err), errors.Is(err, errTooMany):
		return feed.Problemf(api.ReasonWatchFailed, "cannot watch: %w", err)
	}
	return err
}

// listAndWatch lists if it must, and then watches until the API server ends the watch.
func (w *watcher) listAndWatch(ctx context.Context, objects objects) error {
	var err error
	switch {
	case w.known == nil:
		err = w.initialList(ctx, objects)
	case w.expired:
		err = w.relist(ctx, objects)
	}
	if err == nil {
		err = w.watch(ctx, objects)
	}
	if err != nil {
		w.behind = true
	}
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		w.expired = w.known != nil
		return nil
	}
	return err
}

func (w *watcher) listOptions() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: w.spec.LabelSelector, FieldSelector: w.spec.FieldSelector}
}

func (w *watcher) watch(ctx context.Context, objects objects) error {
	watching, cancel := context.WithTimeout(ctx, watchSeconds*time.Second+requestTimeout)
	defer cancel()
	options := w.listOptions()
	options.ResourceVersion, options.AllowWatchBookmarks, options.TimeoutSeconds = w.position.ResourceVersion, true, new(int64(watchSeconds))
	stream, err := objects.Watch(watching, options)
	if err != nil {
		return err
	}
	defer stream.Stop()
	w.sink.SetReady()

	for blocked := false; ; {
		var change watch.Event
		var open bool
		select {
		case change, open = <-stream.ResultChan():
		case <-watching.Done():
		}
		if !open || watching.Err() != nil {
			return nil
		}
		object, ok := change.Object.(*unstructured.Unstructured)
		if change.Type == watch.Error || !ok {
			return apierrors.FromObject(change.Object)
		}
		if change.Type == watch.Bookmark {
			// It follows all the changes that the API server had when the watch opened.
			w.behind, w.incomplete = blocked, false
		} else {
			waited, err := w.enqueue(ctx, change.Type, object)
			if err != nil {
				return err
			}
			blocked, w.behind = blocked || waited, w.behind || waited
		}
		at := w.position.Time
		if created := object.GetCreationTimestamp(); !w.behind {
			at = metav1.Now().Rfc3339Copy()
		} else if at.Before(&created) {
			at = created
		}
		w.advance(object.GetResourceVersion(), at)
	}
}

func (w *watcher) advance(resourceVersion string, at metav1.Time) {
	w.position.ResourceVersion, w.position.Time = resourceVersion, at
	w.queue.advance(w.position)
}

// A queueFullError is a change that the queue cannot take yet.
type queueFullError struct {
	// wait queues the change once there is room.
	wait func() error
}

func (*queueFullError) Error() string { return "the queue is full" }

// enqueue is tryEnqueue, but waits for room, and reports whether it had to.
func (w *watcher) enqueue(ctx context.Context, change watch.EventType, object *unstructured.Unstructured) (waited bool, err error) {
	err = w.tryEnqueue(ctx, change, object)
	if full, ok := errors.AsType[*queueFullError](err); ok {
		return true, full.wait()
	}
	return false, err
}

// tryEnqueue queues a change if the trigger wants it, or returns a *queueFullError, which does not refer to the object.
func (w *watcher) tryEnqueue(ctx context.Context, change watch.EventType, object *unstructured.Unstructured) error {
	uid, current := object.GetUID(), versionOf(object)
	if _, known := w.known[uid]; !known && change != watch.Deleted {
		if err := w.reserve(len(w.known) + 1); err != nil {
			w.expired = true // Only a list can tell when there are few enough again.
			return err
		}
	}
	name := strings.ToLower(string(change))
	if len(w.spec.Events) == 0 || slices.Contains(w.spec.Events, v1alpha1.WatchEvent(name)) {
		body, err := object.MarshalJSON()
		if err != nil {
			return fmt.Errorf("encode %s: %w", object.GetName(), err)
		}
		event := delivery.Event{
			ID:      string(uid) + "-" + object.GetResourceVersion(),
			Type:    "dev.simmer.watch." + name,
			Subject: path.Join(object.GetNamespace(), object.GetName()),
			Header: http.Header{
				"Content-Type":             {"application/json"},
				"X-Kubernetes-Event-Type":  {string(change)},
				"X-Kubernetes-Object-Type": {object.GetKind()},
			},
			Body: body,
		}
		if !w.queue.tryPush(ctx, event) {
			return &queueFullError{wait: func() error {
				if err := w.queue.push(ctx, event); err != nil {
					return err
				}
				w.record(change, uid, current)
				return nil
			}}
		}
	}
	w.record(change, uid, current)
	return nil
}

func (w *watcher) record(change watch.EventType, uid types.UID, current version) {
	if change == watch.Deleted {
		delete(w.known, uid)
	} else {
		w.known[uid] = current
	}
}

func versionOf(object *unstructured.Unstructured) version {
	return version{object.GetNamespace(), object.GetName(), object.GetResourceVersion()}
}
