package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/clip"
)

const (
	// maxQuotedBytes is how much of a failure's body goes in its message.
	maxQuotedBytes = 256
	// maxMessageBytes is the most that a Kubernetes Event can hold.
	maxMessageBytes = 1 << 10
)

// A Result is the outcome of a call.
type Result struct {
	// StatusCode is 0 if there was no answer.
	StatusCode int
	Header     http.Header
	// Body is the answer's, and Truncated says that it was cut at 1 MiB.
	Body      []byte
	Truncated bool
	// Reason and Message say what went wrong, unless the status is 2xx.
	Reason  api.Reason
	Message string
}

// OK reports whether the function accepted the event.
func (r Result) OK() bool { return r.Reason == "" }

// Retryable reports whether another attempt could go better. One that got a 3xx
// or 4xx could not, unless the router has yet to learn of the function.
func (r Result) Retryable() bool {
	refused := r.StatusCode >= http.StatusMultipleChoices && r.StatusCode < http.StatusInternalServerError
	return !r.OK() && (!refused || r.Reason == api.ReasonFunctionNotFound)
}

// Outage reports whether the call failed because a part of Simmer is down.
func (r Result) Outage() bool {
	return r.Retryable() && (r.Reason == api.ReasonRouterUnreachable || r.Reason == api.ReasonPoolctlUnavailable)
}

func explain(answer Result) (api.Reason, string) {
	if answer.StatusCode >= http.StatusOK && answer.StatusCode < http.StatusMultipleChoices {
		return "", ""
	}
	reason := statedReason(answer.Header)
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

// statedReason reads a header that a function can set too. So it takes only a code,
// and none of those that Send alone may give, which would have a call repeated for ever.
func statedReason(header http.Header) api.Reason {
	reason := api.Reason(header.Get(api.HeaderError))
	if !reasonCode.MatchString(string(reason)) || reason == api.ReasonInterrupted || reason == api.ReasonRouterUnreachable {
		return ""
	}
	return reason
}

// Clip makes a text fit for a message.
func Clip(text string) string { return clip.To(text, maxMessageBytes) }
