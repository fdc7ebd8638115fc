// Package proxy is the router's HTTP handler: it finds a request's function,
// waits for a slot, and relays the call.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/routes"
	"simmer.dev/simmer/router/internal/telemetry"
	"simmer.dev/simmer/router/internal/upstream"
)

// A slot whose instance turned a call away is left alone for this long. Its
// loader may be busy with the calls of a router that died.
const slotRest = 25 * time.Millisecond

// Directory knows the routes and the functions.
type Directory interface {
	Routes() *routes.Table
	Function(types.NamespacedName) *metav1.ObjectMeta
}

// Limits bounds what one caller can make the router do.
type Limits struct {
	MaxHeaderBytes int
	MaxBodyBytes   int64
	// ClientTimeout is how long a caller may take to send or accept more bytes.
	ClientTimeout time.Duration
	// QueueTimeout is how long a call may go from one instance to the next.
	QueueTimeout time.Duration
}

// A Handler serves functions.
type Handler struct {
	Directory Directory
	Slots     *slots.Table[*upstream.Instance]
	Limits    Limits
	Log       logr.Logger
	Recorder  *telemetry.Recorder
	// Fallback, if it is not nil, gets the requests that no route takes.
	Fallback *upstream.Instance
	// TrustedProxies are the peers whose word on a request's origin is taken.
	TrustedProxies []netip.Prefix
	// Async, if it is not nil, takes the calls that prefer respond-async.
	Async Async

	bufferedBytes atomic.Int64
	// wholeBodies is the part of bufferedBytes that could not have been streamed.
	wholeBodies tally
}

// A port is a way in to the router.
type port int

const (
	publicPort port = iota
	internalPort
	deliveryPort
)

// A call is one request on its way through the handler.
type call struct {
	*Handler
	w       http.ResponseWriter
	control *http.ResponseController
	r       *http.Request
	port    port
	id      string
	path    string // escaped
	// pass is nil unless the call came through the API server.
	pass *v1alpha1.Invocation
	// namespace is that of its route.
	namespace string
	// peer is the other end of the connection, and client is who it speaks for.
	peer, client netip.Addr
	// header is the map that endToEnd has borrowed. values is room for the fields that the router adds.
	header     http.Header
	values     [10]string
	valuesUsed int
	// cors is true if the route, not the function, sets the CORS headers.
	cors bool
	// A request's body is either buffered or a stream.
	buffered bool
	body     []byte
	stream   *bodyStream
	// held is the call's part of bufferedBytes, and heldWhole its part of wholeBodies.
	held, heldWhole int64
	// answered is true once the status is past changing.
	answered bool
	record   telemetry.Call
}

// ServeHTTP serves the public routes.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.handle(w, r, publicPort, nil)
}

// ServeInternal serves the internal routes.
func (h *Handler) ServeInternal(w http.ResponseWriter, r *http.Request) {
	h.handle(w, r, internalPort, nil)
}

func (h *Handler) handle(w http.ResponseWriter, r *http.Request, port port, pass *v1alpha1.Invocation) {
	if r.ProtoMajor > 1 {
		stream := newStreamWriter(w)
		// For what net/http writes after the handler returns.
		defer stream.arm()
		w = stream
	}
	c := &call{Handler: h, w: w, control: http.NewResponseController(w), r: r, port: port, pass: pass, id: requestID(r, port), path: escapedPath(r.URL)}
	defer c.releaseBody()
	defer c.releaseHeader()
	w.Header()[api.HeaderRequestID] = c.only(c.id)
	c.record = h.Recorder.Begin(r, c.id)
	defer c.record.End()
	if failed := c.serve(); failed != nil {
		c.fail(failed)
	}
	c.abandonBody(lingerForBody)
}

// serve returns nil if it has answered.
func (c *call) serve() *failure {
	if failed := cmp.Or(c.checkLimits(), c.checkTarget()); failed != nil {
		return failed
	}
	switch {
	case c.port == deliveryPort:
		return c.deliver()
	case c.pass != nil:
		return c.invoke()
	default:
		return c.serveRoute()
	}
}

func (c *call) serveRoute() *failure {
	if c.preflight() {
		return nil
	}
	c.locate()
	match, failed := c.route()
	if failed != nil {
		if c.fallsBack(failed) {
			return c.fallBack()
		}
		return failed
	}
	header := c.endToEnd(c.reserved()...)
	if g := match.Route.Guard; g != nil {
		if failed := c.admit(g, header); failed != nil {
			return failed
		}
	}
	function := c.Directory.Function(match.Route.Function(header))
	if function == nil {
		return &failure{api.ReasonFunctionNotFound, "the route's function does not exist; create it, or change the route"}
	}
	request := c.outbound(function, match.Path, header)
	addParams(request, match.Params)
	return c.dispatch(function, request)
}

func (c *call) dispatch(function *metav1.ObjectMeta, request *upstream.Request) *failure {
	if prefersAsync(c.r.Header) {
		return c.store(function, request)
	}
	return c.send(function, request)
}

func (c *call) checkTarget() *failure {
	if !strings.HasPrefix(c.r.URL.Path, "/") || hasDotSegment(c.r.URL.Path) {
		return &failure{api.ReasonBadRequest, `the path must start with "/", and have no segment "." or ".."`}
	}
	if !fitsHTTP1(c.r) {
		return &failure{api.ReasonBadRequest, "the method, host or query holds a character that HTTP/1.1 does not allow"}
	}
	if c.r.Method == http.MethodConnect {
		// A runtime would take all that follows on its connection for the tunnel's.
		return &failure{api.ReasonBadRequest, "the method CONNECT is never passed to a function"}
	}
	return nil
}

// match finds the route that would take the call if it had this method.
func (c *call) match(method string) routes.Match {
	if c.port == internalPort {
		return c.Directory.Routes().MatchInternal(method, c.path)
	}
	host := c.r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	match := c.Directory.Routes().Match(host, method, c.path)
	if c.pass != nil && !opens(c.pass, match.Route) {
		return routes.Match{}
	}
	return match
}

func (c *call) route() (routes.Match, *failure) {
	match := c.match(c.r.Method)
	if match.Route != nil {
		c.namespace, c.record.Route = match.Route.Namespace, match.Route.Route
	}
	switch {
	case len(match.Allow) > 0:
		allow := strings.Join(match.Allow, ", ")
		c.w.Header().Set("Allow", allow)
		return match, &failure{api.ReasonMethodNotAllowed, "the route for this path takes only " + allow}
	case match.Route == nil && c.port == internalPort:
		return match, &failure{api.ReasonRouteNotFound, "no internal route matches this path, which must start with the route's namespace"}
	case match.Route == nil && c.pass != nil:
		return match, &failure{api.ReasonRouteNotFound, "the route " + c.pass.Spec.Route + " does not take this call to the function; a more specific one may"}
	case match.Route == nil:
		return match, &failure{api.ReasonRouteNotFound, "no route matches this host and path"}
	case isControlPath(match.Path):
		return match, controlPath
	default:
		return match, nil
	}
}

// send tries instances until one runs the call.
func (c *call) send(function *metav1.ObjectMeta, request *upstream.Request) *failure {
	if failed := c.takeBody(request); failed != nil {
		return failed
	}
	ctx, since := c.r.Context(), time.Now()
	c.record.Function = function
	for attempt := 0; ; attempt++ {
		slot := c.Slots.RequestFor(c.record.Caller(), string(function.UID), attempt > 0)
		if err := c.record.Wait(ctx, slot, since); err != nil {
			slot.Release(rpc.Fault_FAULT_NONE)
			if refusal, ok := errors.AsType[*slots.Refusal](err); ok {
				return &failure{refusal.Reason, refusal.Message}
			}
			return callerLeft
		}
		instance := slot.Backend()
		err := c.run(slot, request)
		notRun, again := errors.AsType[*upstream.NotRunError](err)
		switch {
		case err == nil:
			return nil
		case again && ctx.Err() != nil:
			return callerLeft
		case !again:
			return c.report(err, function, instance)
		case attempt == 0:
			// The time for moving the call starts now, however long it has queued.
			since = time.Now()
		case time.Since(since) > c.Limits.QueueTimeout && notRun.Fault == rpc.Fault_FAULT_NONE:
			return &failure{api.ReasonAtCapacity, "the function's instances are too busy to take the call; raise its maxInstances"}
		case time.Since(since) > c.Limits.QueueTimeout:
			return &failure{api.ReasonInstanceUnreachable, "no instance of the function could be reached; see its Events"}
		}
	}
}

// run makes one attempt, and releases the slot with what it learnt of the instance.
func (c *call) run(slot *slots.Call[*upstream.Instance], request *upstream.Request) error {
	instance := slot.Backend()
	response, err := instance.Call(c.r.Context(), request)
	if notRun, ok := errors.AsType[*upstream.NotRunError](err); ok {
		if notRun.Fault == rpc.Fault_FAULT_NONE {
			time.AfterFunc(slotRest, func() { slot.Release(rpc.Fault_FAULT_NONE) })
		} else {
			slot.Release(notRun.Fault)
		}
		return err
	}

	if err == nil {
		err = c.relay(response)
		response.Close()
	}
	switch {
	case errors.Is(err, upstream.ErrTimeout) && !c.stream.keptWaiting():
		slot.Release(rpc.Fault_FAULT_STUCK)
	case instance.GetSingleUse():
		slot.Release(rpc.Fault_FAULT_SPENT)
	default:
		slot.Release(rpc.Fault_FAULT_NONE)
	}
	return err
}

// report logs a call that failed through no fault of its caller's. It returns
// what to answer with, or aborts the call if it is too late to.
func (c *call) report(err error, function *metav1.ObjectMeta, instance *upstream.Instance) *failure {
	failed := c.explain(err, instance)
	c.record.Reason = failed.reason
	if failed.status() >= http.StatusInternalServerError {
		c.Log.Info("A call failed", "requestID", c.id, "namespace", function.Namespace, "function", function.Name,
			"address", instance.GetAddress(), "cause", err.Error())
	}
	if c.answered {
		c.abort()
	}
	return failed
}

func (c *call) explain(err error, instance *upstream.Instance) *failure {
	switch {
	case c.stream.failure() != nil:
		return c.stream.failure()
	case errors.Is(err, upstream.ErrTimeout) && c.stream.keptWaiting():
		return &failure{api.ReasonClientTimeout, fmt.Sprintf(
			"the body had not arrived within the function's timeout of %s", instance.GetTimeout().AsDuration())}
	case errors.Is(err, upstream.ErrTimeout):
		return &failure{api.ReasonTimeout, fmt.Sprintf(
			"the function did not answer within its timeout of %s", instance.GetTimeout().AsDuration())}
	case errors.Is(err, context.Canceled):
		return callerLeft
	default:
		return &failure{api.ReasonInstanceLost,
			"the function's process ended or gave no valid response; it may have run, so the call was not repeated"}
	}
}
