package proxy

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/durationpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/guard"
	"simmer.dev/simmer/router/internal/memory"
	"simmer.dev/simmer/router/internal/routes"
	"simmer.dev/simmer/router/internal/upstream"
)

func TestMain(m *testing.M) {
	// That is net/http's pause of half a second after an early response.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait"))
}

const (
	// waitTimeout is how long a test waits for what must happen. The limits that it
	// does not mean to reach are never, and those that it does are brief.
	waitTimeout = 10 * time.Second
	never       = time.Minute
	brief       = 200 * time.Millisecond

	token    = "the-token"
	noLoader = ""
)

// A rig is a router with one function, on loopback. The test plays poolctl.
type rig struct {
	t       *testing.T
	handler *Handler
	table   *routes.Table
	guards  *guard.Set
	prober  *upstream.Prober
	address string
}

type settings struct {
	Limits
	queueDepth int
	memory     int64
	port       port
	invocation *v1alpha1.Invocation
	async      Async
	proxies    []netip.Prefix
	// By default the function gets every path as it is.
	routes []v1alpha1.RouteSpec
}

func newRig(t *testing.T, changes ...func(*settings)) *rig {
	s := settings{
		Limits:     Limits{MaxHeaderBytes: 8 << 10, MaxBodyBytes: 1 << 30, ClientTimeout: never, QueueTimeout: never},
		queueDepth: 1000,
		memory:     1 << 30,
		routes:     []v1alpha1.RouteSpec{{Prefix: "/", Function: "hello"}},
	}
	for _, change := range changes {
		change(&s)
	}
	r := &rig{t: t, guards: guard.NewSet(guard.Config{}), prober: upstream.NewProber()}
	set := routes.NewSet()
	for i, spec := range s.routes {
		name := types.NamespacedName{Namespace: "team", Name: fmt.Sprint("route-", i)}
		route := routes.Compile(&v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, Spec: spec})
		if route.Valid() {
			route.Guard = r.guards.Open(t.Context(), route.Route, nil)
		}
		set.Apply(map[types.NamespacedName]*routes.Route{name: route})
	}
	r.table = set.Table()
	r.handler = &Handler{Directory: r, Limits: s.Limits, Slots: slots.NewTable(slots.Config[*upstream.Instance]{
		QueueDepth: s.queueDepth, QueueTimeout: s.QueueTimeout, Open: r.prober.Open, Now: time.Now,
	})}
	r.handler.Slots.Apply(&rpc.Update{})
	r.handler.Async, r.handler.TrustedProxies, r.handler.Memory = s.async, s.proxies, memory.NewCalls(s.memory)

	listener := listen(t)
	r.address = listener.Addr().String()
	server := &http.Server{
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { r.handler.handle(w, request, s.port, s.invocation) }),
		ErrorLog: log.New(failOnLog{t}, "", 0), ConnContext: memory.ConnContext, ConnState: memory.ConnState,
		// As in the router, these leave deadlines that the handler must move.
		ReadTimeout: s.ClientTimeout, WriteTimeout: s.ClientTimeout, IdleTimeout: never,
	}
	server.Protocols = &http.Protocols{}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		_ = server.Serve(memory.NewConnections(1<<30, 1<<20).Listen(listener.(*net.TCPListener), true))
	}()
	t.Cleanup(func() {
		_ = server.Close()
		r.awaitCalls(0, 0)
		r.awaitNothingHeld()
	})
	return r
}

// failOnLog catches panics, and net/http's complaints about its handler.
type failOnLog struct{ t *testing.T }

func (l failOnLog) Write(p []byte) (int, error) {
	l.t.Errorf("net/http logged: %s", p)
	return len(p), nil
}

func (r *rig) Routes() *routes.Table { return r.table }

func (*rig) Function(name types.NamespacedName) *metav1.ObjectMeta {
	if name.Name != "hello" {
		return nil
	}
	return &metav1.ObjectMeta{Namespace: "team", Name: "hello", UID: "uid", ResourceVersion: "7"}
}

// grant gives the router one slot of p.
func (r *rig) grant(p *pod) {
	r.handler.Slots.Apply(&rpc.Update{Functions: []*rpc.Allotment{{
		FunctionUid: "uid", Limit: 1000, Grants: []*rpc.Grant{{Instance: p.Instance, Slots: 1}},
	}}})
}

func (r *rig) awaitCalls(running, waiting int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%d calls run and %d wait", running, waiting), func() bool {
		usage := r.handler.Slots.Usage()
		return usage.Running == running && usage.Waiting == waiting
	})
}

func (r *rig) awaitNothingHeld() {
	r.t.Helper()
	eventually(r.t, "no call holds memory", func() bool { return r.handler.Memory.Held() == 0 })
}

// wantFault checks what poolctl is told of p, once all calls have ended.
func (r *rig) wantFault(p *pod, want rpc.Fault) {
	r.t.Helper()
	r.awaitCalls(0, 0)
	got := rpc.Fault_FAULT_NONE
	for _, demand := range r.handler.Slots.TakeReport() {
		for _, holding := range demand.GetHoldings() {
			if holding.GetInstanceId() == p.GetId() {
				got = holding.GetFault()
			}
		}
	}
	equal(r.t, "fault", got, want)
}

// dial connects as a caller.
func (r *rig) dial() *wire {
	r.t.Helper()
	socket, err := net.Dial("tcp", r.address)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = socket.Close() })
	return newWire(r.t, socket)
}

// call sends a request, given as for head, on a new connection.
func (r *rig) call(request string, fields ...string) *wire {
	r.t.Helper()
	return r.dial().send(head(request, fields...))
}

// head returns the head of a request such as "GET /".
func head(request string, fields ...string) string {
	return strings.Join(append([]string{request + " HTTP/1.1", "Host: example.com"}, fields...), "\r\n") + "\r\n\r\n"
}

const chunked = "Transfer-Encoding: chunked"

func length(n int) string      { return fmt.Sprint("Content-Length: ", n) }
func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// A pod is a scripted instance.
type pod struct {
	*rpc.Instance
	conns, calls atomic.Int32
}

func (r *rig) newPod(listener net.Listener, token string) *pod {
	address := listener.Addr().String()
	p := &pod{Instance: &rpc.Instance{Id: address, Address: address, Token: token, Timeout: durationpb.New(never)}}
	r.t.Cleanup(func() { r.handler.Slots.Drop(address, rpc.Fault_FAULT_GONE) })
	return p
}

func (p *pod) withTimeout(timeout time.Duration) *pod {
	p.Timeout = durationpb.New(timeout)
	return p
}

// pod serves function: as a loader does if there is a token, and else as it is.
func (r *rig) pod(token string, function http.HandlerFunc) *pod {
	server := httptest.NewUnstartedServer(nil)
	p := r.newPod(server.Listener, token)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.conns.Add(1)
		}
	}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if nonce := request.Header.Get(rpc.HeaderChallenge); nonce != "" {
			w.Header().Set(rpc.HeaderProof, proof(token, nonce))
			w.WriteHeader(http.StatusNoContent)
			return
		}
		equal(r.t, "token", request.Header.Get(rpc.HeaderToken), token)
		p.calls.Add(1)
		function(w, request)
	})
	server.Start()
	r.t.Cleanup(func() { _ = server.Config.Close() })
	return p
}

// rawPod runs script on each connection, which must answer any challenge itself.
func (r *rig) rawPod(token string, script func(*wire)) *pod {
	listener := listen(r.t)
	p := r.newPod(listener, token)
	var scripts sync.WaitGroup
	scripts.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			p.conns.Add(1)
			scripts.Go(func() {
				defer socket.Close()
				script(newWire(r.t, socket))
			})
		}
	})
	r.t.Cleanup(func() {
		_ = listener.Close()
		r.handler.Slots.Drop(p.GetId(), rpc.Fault_FAULT_GONE)
		scripts.Wait()
	})
	return p
}

// loader is a rawPod that passes the challenge.
func (r *rig) loader(script func(*wire)) *pod {
	return r.rawPod(token, func(w *wire) {
		w.prove(token)
		script(w)
	})
}

func proof(token, nonce string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(nonce))
	return hex.EncodeToString(mac.Sum(nil))
}

func notRun(why string) string {
	return "HTTP/1.1 503 Service Unavailable\r\nX-Simmer-Not-Run: " + why + "\r\nX-Simmer-Token: " + token +
		"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
}

const (
	okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	streamHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	proceed    = "HTTP/1.1 100 Continue\r\n\r\n"
)

func sayOK(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("ok")) }

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusTeapot)
	}
	w.Write(body)
}

// A wire is either end of a connection, spoken by hand.
type wire struct {
	t      *testing.T
	socket *net.TCPConn
	*bufio.Reader
}

func newWire(t *testing.T, socket net.Conn) *wire {
	_ = socket.SetDeadline(time.Now().Add(waitTimeout))
	return &wire{t, socket.(*net.TCPConn), bufio.NewReader(socket)}
}

// send ignores errors, since the other end may have answered and gone.
func (w *wire) send(text string) *wire {
	_, _ = io.WriteString(w.socket, text)
	return w
}

func (w *wire) hangUp() { _ = w.socket.Close() }

func (w *wire) request() *http.Request {
	w.t.Helper()
	request, err := http.ReadRequest(w.Reader)
	if err != nil {
		w.t.Errorf("read a request: %v", err)
		return &http.Request{Body: http.NoBody}
	}
	return request
}

func (w *wire) prove(token string) {
	nonce := w.request().Header.Get(rpc.HeaderChallenge)
	w.send("HTTP/1.1 204 No Content\r\nX-Simmer-Proof: " + proof(token, nonce) + "\r\n\r\n")
}

// rest returns all that arrives until the other end closes the connection.
func (w *wire) rest() string {
	w.t.Helper()
	rest, err := io.ReadAll(w)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Error("the connection was left open")
	}
	return string(rest)
}

func (w *wire) responseTo(method string, status int) *http.Response {
	w.t.Helper()
	response, err := http.ReadResponse(w.Reader, &http.Request{Method: method})
	if err != nil {
		w.t.Fatalf("read a response: %v", err)
	}
	if response.StatusCode != status {
		w.t.Fatalf("status = %s, want %d; headers: %v", response.Status, status, response.Header)
	}
	return response
}

func (w *wire) response(status int) *http.Response {
	w.t.Helper()
	return w.responseTo(http.MethodGet, status)
}

func (w *wire) wantBody(want string) *http.Response {
	w.t.Helper()
	response := w.response(http.StatusOK)
	if got, err := io.ReadAll(response.Body); err != nil || string(got) != want {
		w.t.Fatalf("body = %.40q (%d bytes), %v; want %.40q (%d bytes)", got, len(got), err, want, len(want))
	}
	return response
}

// wantFailure checks for an error made by the platform, and for its shape.
func (w *wire) wantFailure(status int, reason api.Reason) *http.Response {
	w.t.Helper()
	response := w.response(status)
	var body map[string]string
	if raw, err := io.ReadAll(response.Body); err != nil || json.Unmarshal(raw, &body) != nil || body["message"] == "" {
		w.t.Fatalf("body = %q, %v; want JSON with a message", raw, err)
	}
	equal(w.t, "reasons", []string{body["reason"], response.Header.Get(api.HeaderError)}, []string{string(reason), string(reason)})
	equal(w.t, "request ID", body["requestId"], response.Header.Get(api.HeaderRequestID))
	equal(w.t, "has Retry-After", response.Header.Get("Retry-After") != "", status == http.StatusServiceUnavailable)
	return response
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func wantNext(t *testing.T, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		t.Errorf("read %q, %v; want %q", got, err, want)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(waitTimeout):
		t.Error("gave up waiting on a channel")
	}
	return value
}
