package proxy

import (
	"encoding/json"
	"net/http"
	"strconv"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/clip"
)

// A failure is an error that the platform answers with. Anyone may read its message.
type failure struct {
	reason  api.Reason
	message string
}

// callerLeft is read only by a caller that has closed its half of the connection.
var callerLeft = &failure{api.ReasonBadRequest, "the caller closed the connection before the function answered"}

var controlPath = &failure{api.ReasonPathRefused, "runtimes load code at this path, so it is never passed to a function"}

const (
	retryAfterSeconds = "2"
	maxLoggedBytes    = 1 << 10
)

func (f *failure) status() int {
	switch f.reason {
	case api.ReasonBadRequest:
		return http.StatusBadRequest
	case api.ReasonUnauthorized:
		return http.StatusUnauthorized
	case api.ReasonPathRefused, api.ReasonForbidden:
		return http.StatusForbidden
	case api.ReasonRouteNotFound, api.ReasonFunctionNotFound:
		return http.StatusNotFound
	case api.ReasonMethodNotAllowed:
		return http.StatusMethodNotAllowed
	case api.ReasonClientTimeout:
		return http.StatusRequestTimeout
	case api.ReasonBodyTooLarge:
		return http.StatusRequestEntityTooLarge
	case api.ReasonRateLimited:
		return http.StatusTooManyRequests
	case api.ReasonHeadersTooLarge:
		return http.StatusRequestHeaderFieldsTooLarge
	case api.ReasonInvalidSource, api.ReasonSyntaxError, api.ReasonHandlerNotFound, api.ReasonModuleNotFound,
		api.ReasonProtocolMismatch, api.ReasonLoadFailed, api.ReasonLoadTimeout,
		api.ReasonChecksumMismatch, api.ReasonBuildFailed, api.ReasonBuildTimeout, api.ReasonInvalidConfig:
		return http.StatusInternalServerError
	case api.ReasonInstanceLost, api.ReasonFallbackFailed:
		return http.StatusBadGateway
	case api.ReasonAsyncNotConfigured:
		return http.StatusNotImplemented
	case api.ReasonFallbackLoop:
		return http.StatusLoopDetected
	case api.ReasonTimeout:
		return http.StatusGatewayTimeout
	default:
		return http.StatusServiceUnavailable
	}
}

// logFailure logs a call that failed through no fault of its caller's. It returns
// what to answer with, or aborts the call if it is too late to.
func (c *call) logFailure(f *failure, message string, fields ...any) *failure {
	c.record.Reason = f.reason
	if f.status() >= http.StatusInternalServerError {
		for i, field := range fields {
			// An error may quote all that a function sent.
			if text, ok := field.(string); ok {
				fields[i] = clip.To(text, maxLoggedBytes)
			}
		}
		c.Log.Info(message, append([]any{"requestID", c.id}, fields...)...)
	}
	if c.answered {
		c.abort()
	}
	return f
}

func (c *call) fail(f *failure) {
	header, status := c.w.Header(), f.status()
	header.Set(api.HeaderError, string(f.reason))
	if status == http.StatusServiceUnavailable {
		header.Set("Retry-After", retryAfterSeconds)
	}
	c.record.Reason = f.reason
	c.answer(status, struct {
		Reason    api.Reason `json:"reason"`
		Message   string     `json:"message"`
		RequestID string     `json:"requestId"`
	}{f.reason, f.message, c.id})
}

// answer sends a response of the router's own.
func (c *call) answer(status int, content any) {
	body, _ := json.Marshal(content) // It holds only strings.
	body = append(body, '\n')

	header := c.w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	c.writeHeader(status)
	c.w.Write(body)
}

// abort breaks the connection, and does not return. Once the status has been
// sent, nothing else can tell the caller that the response is not whole.
func (c *call) abort() {
	// A client that gets no byte at all may send its request again.
	c.extendWriteDeadline()
	_ = c.control.Flush()
	c.limitBodyDrain(0)
	if !c.r.ProtoAtLeast(1, 1) {
		// With no chunks, a plain close would pass for the end of the body.
		if socket, _, err := c.control.Hijack(); err == nil {
			if tcp, ok := socket.(interface{ SetLinger(seconds int) error }); ok {
				_ = tcp.SetLinger(0)
			}
			_ = socket.Close()
		}
	}
	panic(http.ErrAbortHandler)
}
