//go:build e2e && soak

package e2e

import (
	"bufio"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakNoTenantOrCallerFillsARouter(t *testing.T) {
	h, neighbour := harness.New(t), harness.New(t)
	neighbour.Pool("pool", harness.Node, 1)
	neighbour.Function("echo", "pool", harness.Files{"echo.js": echoRequest})
	neighbour.Route("echo")
	h.Pool("pool", harness.Node, 1)
	h.Function("idle", "pool", harness.Files{"echo.js": echoRequest})
	h.Route("idle")
	pod := h.Replica(harness.Router)
	router := harness.At(pod, 8080)

	// check wants the neighbour served, by a router whose live heap is at most so many MiB.
	check := func(t *testing.T, mebibytes float64) {
		t.Helper()
		response, err := router.Do(t.Context(), harness.Request{Path: neighbour.Path("echo")})
		h.For(t).Must(err)
		echo(t, response)
		resident := h.For(t).Metric(pod, "process_resident_memory_bytes") / (1 << 20)
		live := h.For(t).Metric(pod, "go_gc_heap_live_bytes") / (1 << 20)
		t.Logf("the router has %.0f MiB live and %.0f MiB resident, and answered the neighbour in %s", live, resident, response.Took)
		if live > mebibytes || resident > 1024 {
			t.Errorf("want at most %.0f MiB live, and the default limit resident", mebibytes)
		}
	}
	// inParallel calls do with each number below n.
	inParallel := func(t *testing.T, n int, do func(i int) error) {
		t.Helper()
		var group errgroup.Group
		group.SetLimit(16)
		for i := range n {
			group.Go(func() error { return do(i) })
		}
		h.For(t).Must(group.Wait())
	}
	// flood opens n connections, and sends text on each.
	flood := func(t *testing.T, n int, text string) []net.Conn {
		t.Helper()
		conns := make([]net.Conn, n)
		inParallel(t, n, func(i int) (err error) {
			conns[i], err = net.DialTimeout("tcp", string(router), harness.Patience)
			if err != nil {
				return err
			}
			t.Cleanup(func() { _ = conns[i].Close() })
			_ = conns[i].SetDeadline(time.Now().Add(harness.Patience))
			_, _ = io.WriteString(conns[i], text) // The router may have closed it.
			return nil
		})
		return conns
	}
	// routes creates n Routes, and returns one more, which is the youngest.
	routes := func(t *testing.T, name string, n int, expression string) *v1alpha1.Route {
		route := func(suffix string) *v1alpha1.Route {
			return h.NewRoute(name+suffix, func(r *v1alpha1.Route) {
				r.Spec.Function, r.Spec.Path = "idle", r.Spec.Path+"/{name:"+expression+"}"+suffix
			})
		}
		inParallel(t, n, func(i int) error { return h.Client.Create(t.Context(), route(fmt.Sprint(i))) })
		last := route("-last")
		last.Name = name + "z" // Of those created in one second, the last by name is the youngest.
		h.For(t).Create(last)
		return last
	}
	var fields strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&fields, "A%d: a\r\n", i)
	}

	t.Run("ordinary expressions", func(t *testing.T) {
		h.For(t).AwaitReason(routes(t, "name", 200, unicodeName), api.ReasonReady)
		check(t, 100)
	})
	t.Run("costly expressions", func(t *testing.T) {
		h.For(t).AwaitReason(routes(t, "wide", 150, strings.Repeat(".{1,1000}", 4)), api.ReasonOverBudget)
		neighbour.For(t).Route("later", func(r *v1alpha1.Route) { r.Spec.Function = "echo" })
		check(t, 150)
	})
	t.Run("idle connections", func(t *testing.T) {
		const count, shed = 15_000, "simmer_router_shed_connections_total"
		before := h.For(t).Metric(pod, shed)
		flood(t, count, "GET /nothing HTTP/1.1\r\nHost: "+h.Host()+"\r\n\r\n")
		check(t, 300)
		if got := h.For(t).Metric(pod, shed) - before; got < count/2 {
			t.Errorf("%.0f of %d connections were shed", got, count)
		}
	})
	t.Run("unfinished heads", func(t *testing.T) {
		flood(t, 3000, "GET / HTTP/1.1\r\n"+fields.String())
		check(t, 350)
	})
	t.Run("calls with large heads and no body yet", func(t *testing.T) {
		conns := flood(t, 1500, "POST "+h.Path("idle")+" HTTP/1.1\r\nHost: a\r\nContent-Length: 60000\r\n"+fields.String()+"\r\n")
		check(t, 700)
		reasons := map[api.Reason]int{}
		for _, conn := range conns {
			if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
				reasons[api.Reason(response.Header.Get(api.HeaderError))]++
			}
		}
		t.Log(reasons)
		if reasons[api.ReasonOverBudget] == 0 || reasons[api.ReasonClientTimeout] == 0 {
			t.Error("want some calls refused, and some admitted until they time out")
		}
	})

	restarts := func(pod *corev1.Pod) int32 { return pod.Status.ContainerStatuses[0].RestartCount }
	before := restarts(pod)
	h.Must(h.Refresh(pod))
	if restarts(pod) != before {
		t.Error("the router restarted")
	}
}

func TestSoakRouteIsReadyOnlyWhileEveryRouterServesIt(t *testing.T) {
	g := guardedRoutes{harness.New(t), t}
	public, _, err := ed25519.GenerateKey(nil)
	g.Must(err)
	var down atomic.Bool
	issuer := g.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
	}))
	policy := &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{Name: g.Namespace}, Spec: v1alpha1.PolicySpec{
		NamespaceSelector: metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: g.Namespace}},
		Connections:       v1alpha1.ConnectionRules{Hosts: []string{strings.TrimPrefix(issuer, "http://")}},
	}}
	g.Create(policy)
	defer g.Delete(policy)
	g.Pool("pool", harness.Node, 1)
	g.Function("echo", "pool", harness.Files{"echo.js": echoRequest})
	route := g.route("jwt", api.ReasonReady, v1alpha1.RouteSpec{
		Auth: &v1alpha1.RouteAuth{JWT: &v1alpha1.JWTAuth{Issuer: issuer, Audience: "shop", JWKSURL: issuer + "/keys"}},
	})
	replace := func(router *corev1.Pod) {
		g.Delete(router)
		g.Eventually("the router is gone", func() error {
			if err := g.Refresh(router.DeepCopy()); err == nil {
				return fmt.Errorf("%s is still there", router.Name)
			}
			return nil
		})
		g.AwaitRollout(harness.Router.Deployment())
	}

	version := route.ResourceVersion
	for _, router := range g.Replicas(harness.Router) {
		replace(router)
	}
	g.Must(g.Refresh(route))
	if route.ResourceVersion != version {
		t.Errorf("a rolling restart changed the route's status, which is now %+v", route.Status)
	}

	// The old routers still have the keys, and the new one cannot get them.
	down.Store(true)
	replace(g.Replica(harness.Router))
	if ready := g.AwaitReason(route, api.ReasonIssuerUnavailable); !strings.HasPrefix(ready.Message, "on some routers: ") {
		t.Errorf("the message is %q", ready.Message)
	}
	down.Store(false)
	g.AwaitReason(route, api.ReasonReady)
}
