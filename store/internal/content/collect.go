package content

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"simmer.dev/simmer/store/internal/bucket"
)

// namespaceTimeout keeps one namespace's objects from holding up the collection of the others.
const namespaceTimeout = 10 * time.Minute

// Why a blob is deleted.
const (
	causeExpired = "nothing has named it for store.retention"
	causeEvicted = "its namespace needs the room"
	causeLow     = "the volume is nearly full, and it can be fetched or built again"
)

// Names says which blobs are needed.
type Names interface {
	// Serves reports whether Named can see a namespace. All that another holds is kept.
	Serves(namespace string) bool
	// Named visits each digest that is needed in a namespace.
	Named(ctx context.Context, namespace string, visit func(digest string)) error
}

// A Collector deletes blobs that nothing names. While Names fails, it deletes none.
type Collector struct {
	Store Store
	Names Names
	// Retention is how long such a blob is kept, and GracePeriod how long even if room is short.
	Retention, GracePeriod time.Duration
	Log                    logr.Logger
	// Deleted is called for each blob that is.
	Deleted func()
}

// A candidate is a blob that may be unnamed.
type candidate struct {
	ID
	size int64
	// marked is when it was first found unnamed, or zero.
	marked time.Time
}

// Collect marks the blobs that nothing names, and deletes those that are due. It
// returns the size of all blobs, as it found them.
func (c Collector) Collect(ctx context.Context) (heldBytes int64, err error) {
	namespaces, err := c.Store.Bucket.Folders(ctx, blobsFolder)
	if err != nil {
		return 0, err
	}
	errs := []error{c.Store.removeLeftovers(ctx)}
	for _, namespace := range namespaces {
		held, err := c.collect(ctx, namespace)
		heldBytes += held
		if err != nil {
			errs = append(errs, fmt.Errorf("namespace %s: %w", namespace, err))
		}
	}
	return heldBytes, errors.Join(errs...)
}

func (c Collector) collect(ctx context.Context, namespace string) (heldBytes int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, namespaceTimeout)
	defer cancel()
	// Taken first, so that a blob is unnamed at the end of its period as well as at the start.
	now := time.Now()
	unnamed, strayMarks, err := c.Store.listBlobs(ctx, namespace)
	for _, blob := range unnamed {
		heldBytes += blob.size
	}
	if err != nil || len(unnamed)+len(strayMarks) == 0 || !c.Names.Serves(namespace) {
		return heldBytes, err
	}
	err = c.Names.Named(ctx, namespace, func(digest string) {
		if !unnamed[digest].marked.IsZero() {
			strayMarks = append(strayMarks, ID{namespace, digest})
		}
		delete(unnamed, digest)
	})
	if err != nil {
		return heldBytes, err
	}
	var errs []error
	for _, id := range strayMarks {
		errs = append(errs, c.Store.Bucket.Delete(ctx, id.in(marksFolder)))
	}
	for _, blob := range unnamed {
		if blob.marked.IsZero() {
			errs = append(errs, c.Store.Bucket.Write(ctx, blob.in(marksFolder), strings.NewReader("")))
		}
	}
	return heldBytes, cmp.Or(cmp.Or(errs...), c.deleteDue(ctx, namespace, unnamed, now))
}

// deleteDue deletes what has passed its retention. On a volume that is nearly full it also
// deletes what was fetched or built, but no upload: that may be the only copy.
func (c Collector) deleteDue(ctx context.Context, namespace string, unnamed map[string]candidate, now time.Time) error {
	space, err := c.Store.Space()
	if err != nil {
		return err
	}
	graceEnd, expiry := now.Add(-c.GracePeriod), now.Add(-max(c.Retention, c.GracePeriod))
	due := expiry
	if space.Low() {
		due = graceEnd
	}
	dueBlobs := markedBy(unnamed, due)
	keys, err := c.Store.keysOf(ctx, namespace, dueBlobs)
	if err != nil {
		return err
	}
	var errs []error
	for _, blob := range dueBlobs {
		switch {
		case !blob.marked.After(expiry):
			_, err = c.delete(ctx, blob, keys[blob.Digest], expiry, causeExpired)
		case len(keys[blob.Digest]) > 0:
			_, err = c.delete(ctx, blob, keys[blob.Digest], graceEnd, causeLow)
		default:
			continue
		}
		errs = append(errs, err)
	}
	return cmp.Or(errs...)
}

// Evict frees bytes of a namespace's room, as Usage counts it, by deleting what has been
// unnamed for longest. If too little has passed its grace period, it deletes nothing.
func (c Collector) Evict(ctx context.Context, namespace string, bytes int64) (freed int64, err error) {
	due := time.Now().Add(-c.GracePeriod)
	held, _, err := c.Store.listBlobs(ctx, namespace)
	if err != nil || totalChargedSize(markedBy(held, due)) < bytes {
		return 0, err
	}
	// A restore may have named one since it was marked.
	if err := c.Names.Named(ctx, namespace, func(digest string) { delete(held, digest) }); err != nil {
		return 0, err
	}
	unnamed := markedBy(held, due)
	if totalChargedSize(unnamed) < bytes {
		return 0, nil
	}
	keys, err := c.Store.keysOf(ctx, namespace, unnamed)
	if err != nil {
		return 0, err
	}
	for _, blob := range unnamed {
		deleted, err := c.delete(ctx, blob, keys[blob.Digest], due, causeEvicted)
		if deleted {
			freed += ChargedSize(blob.size)
		}
		if err != nil || freed >= bytes {
			return freed, err
		}
	}
	return freed, nil
}

func (c Collector) delete(ctx context.Context, blob candidate, keys []string, due time.Time, cause string) (bool, error) {
	deleted, err := c.Store.deleteIfMarked(ctx, blob.ID, keys, due)
	if deleted {
		c.Log.Info("Deleted a blob", "namespace", blob.Namespace, "digest", blob.Digest, "size", blob.size, "unnamedSince", blob.marked, "cause", cause)
		c.Deleted()
	}
	return deleted, err
}

// markedBy returns the blobs that were marked by a time, oldest first.
func markedBy(blobs map[string]candidate, due time.Time) []candidate {
	var marked []candidate
	for _, blob := range blobs {
		if !blob.marked.IsZero() && !blob.marked.After(due) {
			marked = append(marked, blob)
		}
	}
	slices.SortFunc(marked, func(a, b candidate) int { return cmp.Or(a.marked.Compare(b.marked), cmp.Compare(a.Digest, b.Digest)) })
	return marked
}

func totalChargedSize(blobs []candidate) (bytes int64) {
	for _, blob := range blobs {
		bytes += ChargedSize(blob.size)
	}
	return bytes
}

// listBlobs returns a namespace's blobs by digest, and the marks whose blobs are gone.
func (s Store) listBlobs(ctx context.Context, namespace string) (held map[string]candidate, strayMarks []ID, err error) {
	held = map[string]candidate{}
	err = s.Bucket.Walk(ctx, blobsFolder+namespace+"/", func(object bucket.Object) {
		if id, ok := parseID(blobsFolder, object.Key); ok {
			held[id.Digest] = candidate{ID: id, size: object.Size}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	err = s.Bucket.Walk(ctx, marksFolder+namespace+"/", func(mark bucket.Object) {
		id, isMark := parseID(marksFolder, mark.Key)
		if blob, ok := held[id.Digest]; ok {
			blob.marked = mark.ModTime
			held[id.Digest] = blob
		} else if isMark {
			strayMarks = append(strayMarks, id)
		}
	})
	return held, strayMarks, err
}
