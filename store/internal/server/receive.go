package server

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/api/resource"

	"simmer.dev/simmer/internal/blobs"
	"simmer.dev/simmer/store/internal/content"
)

var errFull = &blobs.RefusalError{
	Status:  http.StatusInsufficientStorage,
	Message: "the store's volume is full; ask an administrator to enlarge the PersistentVolumeClaim simmer-store",
}

var errBusy = &blobs.RefusalError{
	Status:  http.StatusTooManyRequests,
	Message: "the store is busy with other uploads; send it again",
}

// A limit is how large content may be, and the answer to content that is larger.
type limit struct {
	bytes   int64
	refusal error
}

// limitFor returns the tightest limit on new content. An allowed size of zero sets none.
func (s *server) limitFor(ctx context.Context, namespace string, allowed int64) (limit, error) {
	held, free, err := s.Store.Usage(ctx, namespace)
	if err != nil {
		return limit{}, err
	}
	if allowed <= 0 || allowed > blobs.MaxBytes {
		allowed = blobs.MaxBytes
	}
	tightest := limit{allowed, blobs.Refuse(http.StatusRequestEntityTooLarge,
		"the content is larger than its limit of %sB; move large files into the pool's image", quantity(allowed))}
	if left := s.NamespaceQuota - held; left < tightest.bytes {
		tightest = limit{left, blobs.Refuse(http.StatusInsufficientStorage,
			"namespace %s holds %d MiB in the store, and this would pass its quota of %sB; delete functions or old revisions, or ask an administrator to raise store.namespaceQuota",
			namespace, held>>20, quantity(s.NamespaceQuota))}
	}
	if free < tightest.bytes {
		tightest = limit{free, errFull}
	}
	return tightest, nil
}

func quantity(bytes int64) *resource.Quantity { return resource.NewQuantity(bytes, resource.BinarySI) }

// receive stores the request's body. If its length is known, one that is too long is not read.
func (s *server) receive(w http.ResponseWriter, r *http.Request, allowed int64, check func(blobs.Result) error) (blobs.Result, error) {
	ctx, cancel := context.WithTimeout(r.Context(), content.MaxTransferTime)
	defer cancel()
	namespace := r.PathValue("namespace")
	queued, stop := context.WithTimeoutCause(ctx, s.StallTimeout, errBusy)
	defer stop()
	leave, err := s.writers.enter(queued, namespace)
	if err != nil {
		return blobs.Result{}, err
	}
	defer leave()
	limit, err := s.limitFor(ctx, namespace, allowed)
	if err != nil {
		return blobs.Result{}, err
	}
	if r.ContentLength > limit.bytes {
		return blobs.Result{}, limit.refusal
	}
	result, err := s.Store.Add(ctx, namespace, &body{ctx, w, http.MaxBytesReader(w, r.Body, limit.bytes), limit.refusal, s.StallTimeout}, check)
	if err == nil {
		s.Log.Info("Stored a blob", "namespace", namespace, "digest", result.Digest, "size", result.Size)
	}
	return result, err
}
