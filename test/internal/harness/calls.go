package harness

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
)

// HTTP opens a connection for each request. On a reused one net/http may send a request twice,
// which a test would blame on the router. It uses no proxy and follows no redirect.
var HTTP = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An Endpoint is the host:port of a Service or a pod.
type Endpoint string

// A Request is a GET unless it says otherwise.
type Request struct {
	Method string
	Path   string // with its query, as sent
	Host   string
	Header http.Header
	Body   string
}

// A Response is an answer, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   string
	Took   time.Duration
}

// Reason returns the code of an error that the platform made, and "" for a function's own answer.
func (r Response) Reason() api.Reason { return api.Reason(r.Header.Get(api.HeaderError)) }

func (r Response) String() string { return fmt.Sprintf("%d %q", r.Status, r.Body) }

// URL returns the address of a path, for tests that stream.
func (e Endpoint) URL(path string) string { return "http://" + string(e) + path }

// QueueTimeout is how long the routers let a call wait for an instance.
const QueueTimeout = 30 * time.Second

// Do sends a request. Tests that run side by side can ask for pods faster than a small node starts them,
// so it asks again, for as long as Patience, if the router gave up waiting for a pod. Took covers all attempts.
func (e Endpoint) Do(ctx context.Context, r Request) (Response, error) {
	start := time.Now()
	for {
		response, err := e.DoOnce(ctx, r)
		if err != nil || !response.timedOutForPod() || time.Since(start) > Patience {
			response.Took = time.Since(start)
			return response, err
		}
	}
}

// timedOutForPod is true only if the pool's pods were merely starting. The same reasons also tell of faults, which a test must see.
func (r Response) timedOutForPod() bool {
	refilling := r.Reason() == api.ReasonPoolEmpty && strings.Contains(r.Body, "claimed faster than they start")
	starting := r.Reason() == api.ReasonPoolNotReady && strings.Contains(r.Body, "not Ready yet")
	return r.Took >= QueueTimeout && (refilling || starting)
}

// DoOnce sends a request once, and gives up after Patience.
func (e Endpoint) DoOnce(ctx context.Context, r Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, r.Method, e.URL(r.Path), strings.NewReader(r.Body))
	if err != nil {
		return Response{}, err
	}
	request.Host = cmp.Or(r.Host, request.Host)
	maps.Copy(request.Header, r.Header)
	start := time.Now()
	response, err := HTTP.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(body), Took: time.Since(start)}, err
}

// At returns the endpoint of a pod's port.
func At(pod *corev1.Pod, port int) Endpoint {
	return Endpoint(net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(port)))
}

// Service returns the endpoint of the routers' Service.
func (h *Harness) Service() Endpoint {
	h.t.Helper()
	if h.service == "" {
		var service corev1.Service
		h.Must(h.Client.Get(h.Context(), client.ObjectKey{Namespace: SystemNamespace, Name: Router.name()}, &service))
		h.service = Endpoint(net.JoinHostPort(service.Spec.ClusterIP, "80"))
	}
	return h.service
}

// Routers returns the endpoint of each Ready router, in the order of Replicas(Router).
func (h *Harness) Routers() []Endpoint {
	h.t.Helper()
	var endpoints []Endpoint
	for _, pod := range h.Replicas(Router) {
		endpoints = append(endpoints, At(pod, routerPort))
	}
	return endpoints
}

// Call sends a request through the Service. Any status is an answer.
func (h *Harness) Call(request Request) Response {
	h.t.Helper()
	response, err := h.Service().Do(h.Context(), request)
	h.Must(err)
	return response
}

// Get is Call for a path that must answer 200. It returns the body.
func (h *Harness) Get(path string) string {
	h.t.Helper()
	response := h.Call(Request{Path: path})
	if response.Status != http.StatusOK {
		h.t.Fatalf("GET %s: got %s, want 200", path, response)
	}
	return response.Body
}

// Raw writes bytes to the Service, and reads one response.
func (h *Harness) Raw(request string) Response {
	h.t.Helper()
	conn, err := net.Dial("tcp", string(h.Service()))
	h.Must(err)
	defer conn.Close()
	h.Must(conn.SetDeadline(time.Now().Add(Patience)))
	_, err = io.WriteString(conn, request)
	h.Must(err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	h.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	h.Must(err)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}
