package telemetry

import (
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/upstream"
)

// A Call is what is known of one request. The handler sets the exported fields
// as it learns them. The zero Call records nothing.
type Call struct {
	// Route is nil if no route took the request, and Function if it was not sent to one.
	Route    *v1alpha1.Route
	Function *metav1.ObjectMeta
	// Status is the code of the answer, and Reason is set if the router failed the call.
	Status int
	Reason api.Reason

	recorder *Recorder
	request  *http.Request
	caller   slots.Caller
	began    time.Time
	queued   time.Duration
	instance *upstream.Instance // of the last attempt
	span     trace.Span         // nil unless the call is sampled
}

// Begin starts the record of a request, which must end in End. If the request is
// sampled, its traceparent is changed to name the router's span. r may be nil.
func (r *Recorder) Begin(request *http.Request, id string) Call {
	c := Call{recorder: r, request: request, caller: slots.Caller{RequestID: id}, began: time.Now()}
	if r != nil && r.tracer != nil {
		c.startSpan()
	}
	return c
}

// Caller is how poolctl names the call, should it cause a cold start.
func (c *Call) Caller() slots.Caller { return c.caller }

// Waited notes a wait for slot that has just ended with err.
func (c *Call) Waited(slot *slots.Call[*upstream.Instance], began time.Time, err error) {
	if err == nil {
		c.instance = slot.Backend()
	}
	if slot.Queued() {
		// A coarse clock must not hide that the call queued.
		c.queued += max(time.Since(began), 1)
		c.traceQueue(began)
	}
}

// End records the call. It allocates nothing unless the call is sampled or logged.
func (c *Call) End() {
	if c.recorder == nil {
		return
	}
	took := time.Since(c.began)
	if c.Function != nil {
		c.count(c.recorder.functions.ensure(c.Function), took)
	}
	if c.Route != nil {
		c.count(c.recorder.routes.ensure(&c.Route.ObjectMeta), took)
	} else if c.Function == nil {
		c.count(c.recorder.unrouted, took)
	}
	c.endSpan()
	c.log(took)
}

func (c *Call) count(s *series, took time.Duration) {
	if s == nil {
		return
	}
	s.countAnswer(c.Status, c.Reason)
	// How long a WebSocket stays open says nothing about speed.
	if c.Status != http.StatusSwitchingProtocols {
		s.duration.Observe(took.Seconds())
	}
	if c.queued > 0 && s.queued != nil {
		s.queued.Observe(c.queued.Seconds())
	}
}

// class keeps a function from making a series for each of 900 codes. Like HTTP
// clients, it takes an invalid code for a server's error.
func class(status int) string {
	if status < 100 || status > 599 {
		return "5xx"
	}
	return [...]string{"1xx", "2xx", "3xx", "4xx", "5xx"}[status/100-1]
}

// log has a line for every call at the debug level. Otherwise it is only for
// calls that found no instance, of which nothing else tells.
func (c *Call) log(took time.Duration) {
	logger, message := c.recorder.log, "A call got no instance"
	if c.Function == nil || c.instance != nil || c.Status < http.StatusInternalServerError {
		logger, message = logger.V(1), "A call ended"
	}
	if !logger.Enabled() {
		return
	}
	fields := []any{"requestID", c.caller.RequestID, "method", c.method(), "status", c.Status, "duration", took.String()}
	if c.Function != nil {
		fields = append(fields, "namespace", c.Function.Namespace, "function", c.Function.Name)
	} else if c.Route != nil {
		fields = append(fields, "namespace", c.Route.Namespace)
	}
	if c.Route != nil {
		fields = append(fields, "route", c.Route.Name)
	}
	if c.Reason != "" {
		fields = append(fields, "reason", string(c.Reason))
	}
	if c.span != nil {
		fields = append(fields, "traceID", c.span.SpanContext().TraceID().String())
	}
	logger.Info(message, fields...)
}

// method is OpenTelemetry's name for the request's method, which a caller may invent.
func (c *Call) method() string {
	switch method := c.request.Method; method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodConnect, http.MethodOptions, http.MethodTrace:
		return method
	default:
		return otherMethod
	}
}
