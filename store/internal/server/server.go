// Package server is the store's HTTP interface, which package blobs describes.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/blobs"
	"simmer.dev/simmer/store/internal/content"
)

// Config is what a server needs.
type Config struct {
	Store content.Store
	// Declared returns the upload that a Function declares, or nil.
	Declared func(ctx context.Context, namespace, function string) (*v1alpha1.UploadSource, error)
	// Roots returns the roots, in PEM, against which tickets are checked.
	Roots func() []byte
	// Reviews checks the tokens of pods.
	Reviews TokenReviewer
	// NamespaceQuota is how many bytes one namespace may hold.
	NamespaceQuota int64
	// StallTimeout is how long a client may take to send or accept more bytes,
	// and how long a write waits for its turn.
	StallTimeout time.Duration
	Log          logr.Logger
}

type server struct {
	Config
	writers *writers
}

// New returns the store's handler.
func New(config Config) http.Handler {
	s := &server{config, newWriters()}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET " + blobs.BlobPath:    s.getBlob,
		"GET " + blobs.KeyPath:     s.getKey,
		"PUT " + blobs.KeyPath:     s.putKey,
		"POST " + blobs.UploadPath: s.offerUpload,
		"PUT " + blobs.UploadPath:  s.putUpload,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := checkPath(r)
			if err == nil {
				err = handle(w, r)
			}
			if err != nil {
				refusal := s.explain(r, err)
				http.Error(w, refusal.Message, refusal.Status)
			}
		})
	}
	return mux
}

// checkPath lets through only values that are safe in the name of a file or an object.
func checkPath(r *http.Request) error {
	digest, function := r.PathValue("digest"), r.PathValue("function")
	if len(validation.IsDNS1123Label(r.PathValue("namespace"))) > 0 ||
		function != "" && len(validation.IsDNS1123Subdomain(function)) > 0 ||
		digest != "" && !blobs.ValidDigest(digest) {
		return blobs.Refuse(http.StatusBadRequest, "the path has an invalid namespace, function or digest")
	}
	return nil
}

// explain keeps the details of the store's own faults for its log.
func (s *server) explain(r *http.Request, err error) *blobs.RefusalError {
	if refusal, ok := errors.AsType[*blobs.RefusalError](err); ok {
		return refusal
	}
	if r.Context().Err() == nil {
		s.Log.Error(err, "Could not answer", "method", r.Method, "path", r.URL.Path)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return errFull
	}
	return &blobs.RefusalError{Status: http.StatusServiceUnavailable, Message: "the store cannot reach its storage or the API server; its log says why"}
}

// missing turns the absence of what was asked for into a refusal.
func missing(r *http.Request, err error, what string) error {
	if errors.Is(err, fs.ErrNotExist) {
		return blobs.Refuse(http.StatusNotFound, "the store does not have %s for namespace %s", what, r.PathValue("namespace"))
	}
	return err
}

// authorize returns the request's grant, if it is for the request's namespace and allows says so.
func (s *server) authorize(r *http.Request, allows func(blobs.Grant) bool) (blobs.Grant, error) {
	grant, err := blobs.Verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), s.Roots(), time.Now())
	switch {
	case err != nil:
		return grant, blobs.Refuse(http.StatusForbidden, "%v", err)
	case grant.Namespace != r.PathValue("namespace") || !allows(grant):
		return grant, blobs.Refuse(http.StatusForbidden, "the ticket is for something else")
	case grant.PodOnly:
		return grant, s.checkPod(r, grant.Namespace)
	}
	return grant, nil
}

func blobOf(r *http.Request) content.ID {
	return content.ID{Namespace: r.PathValue("namespace"), Digest: r.PathValue("digest")}
}

func (s *server) getBlob(w http.ResponseWriter, r *http.Request) error {
	id := blobOf(r)
	if _, err := s.authorize(r, func(g blobs.Grant) bool { return g.Digest == id.Digest }); err != nil {
		return err
	}
	describe := func(size int64) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	}
	if r.Method == http.MethodHead {
		size, err := s.Store.Keep(r.Context(), id)
		describe(size)
		return missing(r, err, id.Digest)
	}
	blob, size, err := s.Store.Open(r.Context(), id)
	if err != nil {
		return missing(r, err, id.Digest)
	}
	defer blob.Close()
	describe(size)
	// If this fails the response falls short of its length, which tells the client.
	if _, err := io.Copy(impatientWriter{w, s.StallTimeout}, blob); err != nil && r.Context().Err() == nil {
		s.Log.Error(err, "Could not send a blob", "namespace", id.Namespace, "digest", id.Digest)
	}
	return nil
}

func (s *server) getKey(w http.ResponseWriter, r *http.Request) error {
	key := r.PathValue("key")
	grant, err := s.authorize(r, func(g blobs.Grant) bool { return g.Key == key })
	if err != nil {
		return err
	}
	result, err := s.Store.Lookup(r.Context(), grant.Namespace, key)
	if err != nil {
		return missing(r, err, "the key "+key)
	}
	return json.NewEncoder(w).Encode(result)
}

func (s *server) putKey(w http.ResponseWriter, r *http.Request) error {
	key := r.PathValue("key")
	grant, err := s.authorize(r, func(g blobs.Grant) bool { return g.Key == key && g.Write })
	if err != nil {
		return err
	}
	result, err := s.Store.Lookup(r.Context(), grant.Namespace, key)
	if errors.Is(err, fs.ErrNotExist) {
		if result, err = s.receive(w, r, grant.MaxBytes, nil); err == nil {
			result, err = s.Store.Bind(r.Context(), grant.Namespace, key, result)
		}
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(result)
}
