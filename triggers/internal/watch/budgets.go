package watch

import (
	"fmt"
	"net/http"

	"simmer.dev/simmer/internal/x/fairshare"
)

const (
	// namespaceObjects bounds the objects that a namespace's watches match, added up.
	namespaceObjects = 100_000              // +limit=watched-objects-namespace
	totalObjects     = 4 * namespaceObjects // +limit=watched-objects-total
	// namespaceQueuedBytes bounds the events in their queues.
	namespaceQueuedBytes = 64 << 20                 // +limit=watch-queued-bytes-namespace
	totalQueuedBytes     = 2 * namespaceQueuedBytes // +limit=watch-queued-bytes-total
	// A namespace gets this much whatever others hold, since a watch that has to wait for them misses changes.
	floorObjects     = 1000    // +limit=watched-objects-floor
	floorQueuedBytes = 2 << 20 // +limit=watch-queued-bytes-floor

	// maxPageBytes bounds a page of a list, and is above the largest object.
	maxPageBytes = 4 << 20 // +limit=list-page-bytes
	// namespacePages is how many pages a namespace holds at once.
	namespacePages = 2                  // +limit=list-pages-namespace
	totalPages     = 8 * namespacePages // +limit=list-pages-total
)

var errOverBudget = fmt.Errorf("this namespace's watches match as many objects as they may, at most %d in all; narrow or delete some", namespaceObjects)

// sharedBudgets are what the watches of all namespaces share.
type sharedBudgets struct{ objects, queued, pages *fairshare.Budget }

// newBudgets returns budgets of which nothing is used.
func newBudgets() sharedBudgets {
	return sharedBudgets{
		objects: fairshare.NewWithFloor(totalObjects, namespaceObjects, floorObjects),
		queued:  fairshare.NewWithFloor(totalQueuedBytes, namespaceQueuedBytes, floorQueuedBytes),
		pages:   fairshare.New(totalPages, namespacePages),
	}
}

// reserve returns an error unless the watcher may know of that many objects.
func (w *watcher) reserve(objects int) error {
	switch {
	case objects <= w.reserved:
		return nil
	case objects > maxObjects:
		return errTooMany
	case !w.budgets.objects.TryAcquire(w.namespace, int64(objects-w.reserved)):
		return errOverBudget
	}
	w.reserved = objects
	return nil
}

// releaseAbove releases what is reserved beyond that many objects.
func (w *watcher) releaseAbove(objects int) {
	w.budgets.objects.Release(w.namespace, int64(w.reserved-objects))
	w.reserved = objects
}

// A pageLimiter fails an answer that passes maxPageBytes, unless it is a watch's.
type pageLimiter struct{ next http.RoundTripper }

func (l pageLimiter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	if err == nil && !request.URL.Query().Has("watch") {
		response.Body = http.MaxBytesReader(nil, response.Body, maxPageBytes)
	}
	return response, err
}
