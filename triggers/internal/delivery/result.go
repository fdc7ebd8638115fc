package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/clip"
)

const (
	// maxQuotedBytes is how much of a failure's body goes in its message.
	maxQuotedBytes = 256
	// maxMessageBytes is the most that a Kubernetes Event can hold.
	maxMessageBytes = 1 << 10
	// maxRetryAfter is the longest wait that an answer can ask for.
	maxRetryAfter = time.Hour // +limit=retry-after-wait
	// maxDropped is how many of an event's calls may go unanswered at no cost.
	maxDropped = 5 // +limit=dropped-deliveries
)

// tryLater has the statuses below 500 that fault the moment, and not the request.
var tryLater = []int{http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests}

// A Result is the outcome of a call.
type Result struct {
	// StatusCode is 0 if there was no answer.
	StatusCode int
	Header     http.Header
	// Body is the answer's, and Truncated says that only its start was kept.
	Body      []byte
	Truncated bool
	// Reason and Message say what went wrong, unless the status is 2xx.
	Reason  api.Reason
	Message string

	// dropped says that a router took the whole call, and gave no answer.
	dropped bool
}

// OK reports whether the function accepted the event.
func (r Result) OK() bool { return r.Reason == "" }

// Retryable reports whether another attempt could go better. One that got a 3xx or 4xx
// could not, unless it was told to come later or the router has yet to learn of the function.
func (r Result) Retryable() bool {
	refused := r.StatusCode >= http.StatusMultipleChoices && r.StatusCode < http.StatusInternalServerError
	return !r.OK() && (!refused || slices.Contains(tryLater, r.StatusCode) || r.Reason == api.ReasonFunctionNotFound)
}

// Unserved reports whether the router could not get the call to its function for now, as when there is no pod.
func (r Result) Unserved() bool {
	return r.StatusCode == http.StatusServiceUnavailable && r.Reason != api.ReasonFunctionError
}

// retryAfter reads the header of that name, which holds seconds or a date. It is zero if there is neither.
func (r Result) retryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), maxRetryAfter)
	}
	return 0
}

// Outages tells which of one event's calls failed because a part of Simmer was down.
type Outages struct{ dropped int }

// Record adds a call's result, and reports whether that is an outage, which does not count as an attempt.
// A call that a router dropped is one only a few times, since the function may be what makes it do so.
func (o *Outages) Record(r Result) (outage bool) {
	if r.dropped {
		o.dropped++
		return o.dropped <= maxDropped
	}
	return r.Reason == api.ReasonRouterUnreachable || r.Reason == api.ReasonPoolctlUnavailable
}

func explain(answer Result) (api.Reason, string) {
	if answer.StatusCode >= http.StatusOK && answer.StatusCode < http.StatusMultipleChoices {
		return "", ""
	}
	reason := statedReason(answer)
	var platform struct{ Message string }
	if reason != "" && json.Unmarshal(answer.Body, &platform) == nil && platform.Message != "" {
		return reason, platform.Message
	}
	message := fmt.Sprintf("the function answered %d", answer.StatusCode)
	if body := bytes.TrimSpace(answer.Body); len(body) > 0 {
		message += fmt.Sprintf(": %q", body[:min(len(body), maxQuotedBytes)])
	}
	if answer.StatusCode < http.StatusInternalServerError {
		return cmp.Or(reason, api.ReasonFunctionRefused), message
	}
	return cmp.Or(reason, api.ReasonFunctionError), message
}

var reasonCode = regexp.MustCompile(`^[A-Z][A-Za-z]{0,63}$`)

// statedReason reads a header that a function can set too. So it takes only a code, and
// takes one that would have a call repeated for ever only from the router itself.
func statedReason(answer Result) api.Reason {
	reason := api.Reason(answer.Header.Get(api.HeaderError))
	switch {
	case !reasonCode.MatchString(string(reason)), reason == api.ReasonInterrupted, reason == api.ReasonRouterUnreachable:
		return ""
	case reason == api.ReasonPoolctlUnavailable && answer.StatusCode != http.StatusServiceUnavailable:
		return ""
	}
	return reason
}

// Clip makes a text fit for a message.
func Clip(text string) string { return clip.To(text, maxMessageBytes) }
