package server

import (
	"context"
	"net/http"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/store/internal/content"
)

// A write to S3 holds about 60 MiB of memory. The limit for a namespace keeps
// slow clients of one from holding up the rest.
const (
	maxWriters             = 8 // +limit=store-writes
	maxWritersPerNamespace = 2 // +limit=store-namespace-writes
)

var errBusy = &blobs.RefusalError{
	Status:  http.StatusTooManyRequests,
	Message: "the store is busy with other uploads; send it again",
}

// awaitTurn acquires a semaphore, or tells the client to come again.
func (s *server) awaitTurn(ctx context.Context, turns *fairshare.Semaphore, namespace string) (release func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.StallTimeout, errBusy)
	defer cancel()
	release, ok := turns.Acquire(ctx, namespace, 1)
	if !ok {
		return nil, context.Cause(ctx)
	}
	return release, nil
}

// receive stores the request's body, with makeRoom's size and allowed. If the size is
// known, a body that is too long is not read.
func (s *server) receive(w http.ResponseWriter, r *http.Request, size, allowed int64, check func(blobs.Result) error) (blobs.Result, error) {
	ctx, cancel := context.WithTimeout(r.Context(), content.MaxTransferTime)
	defer cancel()
	namespace := r.PathValue("namespace")
	release, err := s.awaitTurn(ctx, s.writers, namespace)
	if err != nil {
		return blobs.Result{}, err
	}
	defer release()
	limit, err := s.makeRoom(ctx, namespace, size, allowed)
	if err != nil {
		return blobs.Result{}, err
	}
	result, err := s.Store.Add(ctx, namespace, &body{ctx, w, http.MaxBytesReader(w, r.Body, limit.bytes), limit.refusal, s.StallTimeout}, check)
	if err == nil {
		s.Log.Info("Stored a blob", "namespace", namespace, "digest", result.Digest, "size", result.Size)
	}
	return result, err
}
