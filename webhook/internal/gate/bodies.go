package gate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"

	"simmer.dev/simmer/api"
)

const (
	// maxBodyBytes has room for two of the largest objects that etcd stores by default.
	maxBodyBytes = 4 << 20 // +limit=admission-request-bytes
	// maxValues bounds what decoding makes of a body: the two bytes {} can become a whole container.
	maxValues = 50_000 // +limit=admission-request-values
	// A body of up to smallBodyBytes, such as a usual pod's, never waits. The limit on connections bounds those.
	smallBodyBytes = 16 << 10 // +limit=admission-small-request-bytes
	// apiServerBytes bounds the larger bodies that are held for API servers at once.
	apiServerBytes = 16 << 20 // +limit=admission-total-bytes
)

// bodies bounds the request bodies in memory. A ticket is inside its body, so those of unknown hosts
// must be read too. They wait in a queue of their own, where they delay only each other.
type bodies struct {
	apiServers, unknownHosts *semaphore.Weighted
}

func newBodies() bodies {
	return bodies{apiServers: semaphore.NewWeighted(apiServerBytes), unknownHosts: semaphore.NewWeighted(maxBodyBytes)}
}

// serve calls next once there is room for the request's body, if that is within the limits.
func (b bodies) serve(w http.ResponseWriter, r *http.Request, fromAPIServer bool, next http.Handler) {
	size := r.ContentLength
	switch {
	case size < 0:
		http.Error(w, "the request needs a Content-Length", http.StatusLengthRequired)
		return
	case size > maxBodyBytes:
		tooLarge(w, fmt.Sprintf("%d MiB", maxBodyBytes>>20))
		return
	case size > smallBodyBytes:
		room := b.unknownHosts
		if fromAPIServer {
			room = b.apiServers
		}
		if err := room.Acquire(r.Context(), size); err != nil {
			http.Error(w, "too many large objects are being admitted; try again", http.StatusTooManyRequests)
			return
		}
		defer room.Release(size)
	}

	body := make([]byte, size)
	_, err := io.ReadFull(r.Body, body)
	switch {
	case err != nil || !json.Valid(body): // next would take YAML, whose aliases can stand for any amount.
		http.Error(w, "the body must be an AdmissionReview in JSON", http.StatusBadRequest)
	case countValues(body) > maxValues:
		tooLarge(w, fmt.Sprintf("%d fields and list items", maxValues))
	default:
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	}
}

func tooLarge(w http.ResponseWriter, limit string) {
	http.Error(w, fmt.Sprintf("%s: an object and its stored version may together have %s; make it smaller", api.ReasonOverBudget, limit),
		http.StatusRequestEntityTooLarge)
}

// countValues returns how many fields and list items valid JSON has, without allocating.
func countValues(document []byte) (values int64) {
	inString := false
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == ',' || c == '{' || c == '['):
			values++
		}
	}
	return values
}
