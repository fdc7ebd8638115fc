// Package server is the store's HTTP interface, which package blobs describes.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/x/connlimit"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/internal/x/ratelimit"
	"simmer.dev/simmer/store/internal/content"
)

// Config is what a server needs.
type Config struct {
	Store content.Store
	// Collector makes room in Store.
	Collector content.Collector
	// Declared returns a Function's upload if that has the digest, and otherwise nil.
	Declared func(ctx context.Context, namespace, function, digest string) (*v1alpha1.UploadSource, error)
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
	requests, writers, measuring *fairshare.Semaphore
	idle                         *connlimit.Set
	reviews                      ratelimit.Buckets[string]
}

func newServer(config Config) *server {
	return &server{
		Config:    config,
		requests:  fairshare.NewSemaphore(maxRequests, maxRequestsPerNamespace),
		writers:   fairshare.NewSemaphore(maxWriters, maxWritersPerNamespace),
		measuring: fairshare.NewSemaphore(maxMeasuring, 1),
		idle:      connlimit.NewSet(maxIdleConnections),
	}
}

// New returns the store's server, which is to speak HTTP/1 only.
func New(config Config) *http.Server { return newServer(config).httpServer() }

func (s *server) route(authorize authorizer, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.admit(w, r, authorize, handle); err != nil {
			refusal := s.explain(r, err)
			http.Error(w, refusal.Message, refusal.Status)
		}
	}
}

// closing ends each connection, since only a handshake shows the API server's proxy, within seconds, that this replica's node is lost.
func closing(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		next(w, r)
	}
}

func (s *server) httpServer() *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET "+blobs.BlobPath, s.route(s.byTicket(readsBlob), s.getBlob))
	mux.Handle("GET "+blobs.KeyPath, s.route(s.byTicket(readsKey), s.getKey))
	mux.Handle("PUT "+blobs.KeyPath, s.route(s.byTicket(writesKey), s.putKey))
	mux.Handle("POST "+blobs.UploadPath, closing(s.route(s.byDeclaration, s.offerUpload)))
	mux.Handle("PUT "+blobs.UploadPath, closing(s.route(s.byDeclaration, s.putUpload)))
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(s.Log.V(1)), slog.LevelInfo),
	}
	s.trackConnections(server)
	return server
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

func blobOf(r *http.Request) content.ID {
	return content.ID{Namespace: r.PathValue("namespace"), Digest: r.PathValue("digest")}
}

func (s *server) getBlob(w http.ResponseWriter, r *http.Request, _ blobs.Scope) error {
	id := blobOf(r)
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
	if _, err := io.Copy(deadlineWriter{w, s.StallTimeout}, blob); err != nil && r.Context().Err() == nil {
		s.Log.Error(err, "Could not send a blob", "namespace", id.Namespace, "digest", id.Digest)
	}
	return nil
}

func (s *server) getKey(w http.ResponseWriter, r *http.Request, grant blobs.Scope) error {
	result, err := s.Store.Lookup(r.Context(), grant.Namespace, grant.Key)
	if err != nil {
		return missing(r, err, "the key "+grant.Key)
	}
	return json.NewEncoder(w).Encode(result)
}

func (s *server) putKey(w http.ResponseWriter, r *http.Request, grant blobs.Scope) error {
	result, err := s.Store.Lookup(r.Context(), grant.Namespace, grant.Key)
	if errors.Is(err, fs.ErrNotExist) {
		result, err = s.receive(w, r, r.ContentLength, grant.MaxBytes, nil)
		if err == nil {
			result, err = s.Store.Bind(r.Context(), grant.Namespace, grant.Key, result)
		}
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(result)
}
