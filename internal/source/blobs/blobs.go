// Package blobs is how the rest of Simmer talks to the store: its paths, its
// tickets and a client. It needs no module, so that the fetcher stays small.
package blobs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strings"
)

// MaxBytes is the size of the largest blob.
const MaxBytes = 1 << 30 // +limit=source-bytes

// DigestPrefix and a SHA-256 checksum in lower-case hex make a digest.
const DigestPrefix = "sha256:"

// A pod shows where it runs with a service account token for TokenAudience, in
// TokenHeader. Nothing but the store accepts that audience.
const (
	TokenAudience = "store.simmer.dev"
	TokenHeader   = "X-Simmer-Pod-Token"
)

// The store's paths, as patterns for an http.ServeMux.
const (
	// BlobPath takes GET and HEAD, with a ticket for the digest.
	BlobPath = "/v1/namespaces/{namespace}/blobs/{digest}"
	// KeyPath takes GET and PUT, with a ticket for the key, and answers a Result.
	KeyPath = "/v1/namespaces/{namespace}/keys/{key}"
	// UploadPath needs no ticket, only that the Function declares the digest. POST
	// answers 204 if the store has the content and 202 if it wants it. PUT sends it.
	UploadPath = "/v1/namespaces/{namespace}/functions/{function}/uploads/{digest}"
)

// Errors that callers tell apart with errors.Is.
var (
	// ErrNotFound means that the store does not hold the digest or key.
	ErrNotFound = errors.New("the store does not have it")
	// ErrDenied means that the ticket does not allow the request.
	ErrDenied = errors.New("the store denied the request")
	// ErrTooLarge means that the content passes a limit, or that there is no room for it.
	ErrTooLarge = errors.New("the content is too large")
	// ErrChecksum means that content does not match its digest.
	ErrChecksum = errors.New("the content does not match its checksum")
)

// A Result is content that the store holds.
type Result struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// Digest returns the digest of what was written to a SHA-256 hash.
func Digest(h hash.Hash) string {
	return DigestPrefix + hex.EncodeToString(h.Sum(nil))
}

// ValidDigest reports whether Digest could have returned digest.
func ValidDigest(digest string) bool {
	sum, ok := strings.CutPrefix(digest, DigestPrefix)
	return ok && len(sum) == 64 && strings.Trim(sum, "0123456789abcdef") == ""
}

// A RefusalError is an answer of the store that is no success.
type RefusalError struct {
	Status int
	// Message gives the cause and the remedy.
	Message string
}

// Refuse returns a RefusalError.
func Refuse(status int, format string, args ...any) error {
	return &RefusalError{Status: status, Message: fmt.Sprintf(format, args...)}
}

// ReadRefusal reads a RefusalError from a response.
func ReadRefusal(resp *http.Response) *RefusalError {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // The status says enough without it.
	message := strings.TrimSpace(string(body))
	if message == "" {
		message = "the store answered " + resp.Status
	}
	return &RefusalError{Status: resp.StatusCode, Message: message}
}

func (r *RefusalError) Error() string { return r.Message }

// Unwrap returns the error of this package that the status stands for, if any.
func (r *RefusalError) Unwrap() error {
	switch r.Status {
	case http.StatusNotFound:
		return ErrNotFound
	case http.StatusForbidden:
		return ErrDenied
	case http.StatusRequestEntityTooLarge, http.StatusInsufficientStorage:
		return ErrTooLarge
	case http.StatusUnprocessableEntity:
		return ErrChecksum
	default:
		return nil
	}
}
