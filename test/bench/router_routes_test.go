//go:build e2e

package bench

import (
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/bench/internal/usage"
	"simmer.dev/simmer/test/internal/harness"
)

var routeCount = flag.Int("routes", 10_000, "how many Functions and Routes BenchmarkManyRoutes creates")

const (
	routeTenants = 10
	routeChanges = 30
	// bulkPatience is how long the cluster may take over all the objects.
	bulkPatience = 15 * time.Minute
)

// BenchmarkManyRoutes compares a router that knows 10,000 Functions and Routes with a copy
// of its pod that watches only the namespace of the one that is called.
func BenchmarkManyRoutes(b *testing.B) {
	h := harness.New(b)
	route, _ := warmFunction(h)
	routers := h.Replicas(harness.Router)
	addRoutes(b, h, routers[0], *routeCount-1)
	measure := func(what string) string { return fmt.Sprintf("%s with %d Routes", what, *routeCount) }

	// This comes first, because a Route that the copy cannot see would never get a status.
	changes, patches := timeRouteChanges(h, route)
	record(b, figures.Figure{Measure: measure("Route change") + ", p50", Unit: "ms", Value: changes.Median(), AtMost: 100, Samples: len(changes)})
	record(b, figures.Figure{Measure: measure("Route change") + ", slowest", Unit: "ms", Value: changes.Percentile(100), AtMost: 100, Samples: len(changes)})
	record(b, figures.Figure{Measure: "Its PATCH alone, p50", Unit: "ms", Value: patches.Median(), Samples: len(patches)})
	record(b, figures.Figure{Measure: "Its PATCH alone, slowest", Unit: "ms", Value: patches.Percentile(100), Samples: len(patches)})
	b.Logf("changes %.0f ms\npatches %.0f ms", changes, patches)

	many, one := routerProxy(h, routers[0]), routerProxy(h, copyRouter(b, h, routers[0], "--watch-namespaces="+h.Namespace))
	runWrk(b, one.at.URL(route.Spec.Path), warmConnections, time.Second) // Gets the copy its slots.
	// poolctl would spend the cores on writing that the copy serves none of the other Routes.
	replicas := int32(len(h.Replicas(harness.Poolctl)))
	h.Scale(harness.Poolctl, 0)
	compareProxies(b, h, route.Spec.Path, many, one)
	h.Scale(harness.Poolctl, replicas)
	record(b, figures.Figure{
		Measure: measure("Warm calls"), Unit: "req/s", Value: many.rates.Median(),
		Against: "with one", Reference: one.rates.Median(), AtLeast: 0.9, Samples: warmRounds,
	})
	record(b, figures.Figure{Measure: measure("Router's peak resident memory"), Unit: "MiB", Value: usage.MemoryOf(b, many.pids[0]).Peak, AtMost: 150})

	// The first lists come all at once, so a new router may need more.
	fresh := routerProcess(h, copyRouter(b, h, routers[0]))
	record(b, figures.Figure{Measure: measure("New router's peak resident memory"), Unit: "MiB", Value: usage.MemoryOf(b, fresh).Peak, AtMost: 150})
}

// addRoutes creates so many Functions, each with a Route, in namespaces of their own. It waits
// until the Routes are Ready, and when the benchmark ends, until they are gone.
func addRoutes(b *testing.B, h *harness.Harness, router *corev1.Pod, count int) {
	var tenants []*harness.Harness
	b.Cleanup(func() { // Registered first, so it runs after the namespaces' deletion.
		started := time.Now()
		for _, tenant := range tenants {
			h.Within(bulkPatience, tenant.Namespace+" is gone", func() error {
				if err := h.Client.Get(h.Context(), client.ObjectKey{Name: tenant.Namespace}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
					return fmt.Errorf("it is not: %w", err)
				}
				return nil
			})
		}
		b.Logf("deleting took %s", time.Since(started).Round(time.Second))
	})
	for range routeTenants {
		tenants = append(tenants, harness.New(b))
	}

	started := time.Now()
	writers, ctx := errgroup.WithContext(b.Context())
	writers.SetLimit(16)
	for i := range count {
		tenant, name := tenants[i%len(tenants)], fmt.Sprintf("function-%d", i)
		writers.Go(func() error {
			if err := h.Client.Create(ctx, tenant.NewFunction(name, "go", harness.Files{"main": warmAnswer})); err != nil {
				return err
			}
			return h.Client.Create(ctx, tenant.NewRoute(name))
		})
	}
	must(b, writers.Wait())
	created := time.Since(started)
	// Each look is a scrape of all the Routes, so they are far apart.
	for scrapes := time.Tick(2 * time.Second); h.Metric(router, "simmer_route_ready") <= float64(count); <-scrapes {
		if time.Since(started) > bulkPatience {
			b.Fatalf("the Routes are not all Ready after %s", bulkPatience)
		}
	}
	b.Logf("creating took %s, and all were Ready after %s", created.Round(time.Second), time.Since(started).Round(time.Second))
}

// timeRouteChanges gives a Route one new path after another. A sample runs from
// sending the change to the API server until every router has answered on the path.
func timeRouteChanges(h *harness.Harness, route *v1alpha1.Route) (changes, patches figures.Samples) {
	routers := h.Routers()
	for i := range routeChanges {
		before := route.DeepCopy()
		route.Spec.Path = h.Path(fmt.Sprint("moved-", i))
		changes.Time(func() {
			patches.Time(func() { h.Must(h.Client.Patch(h.Context(), route, client.MergeFrom(before))) })
			for _, router := range routers {
				h.Must(awaitPath(h, router, route.Spec.Path))
			}
		})
		h.AwaitReason(route, api.ReasonReady)
	}
	return changes, patches
}

// awaitPath asks more often than Eventually would, whose pauses would be most of a sample.
func awaitPath(h *harness.Harness, router harness.Endpoint, path string) error {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(2 * time.Millisecond) {
		switch response, err := router.DoOnce(h.Context(), harness.Request{Path: path}); {
		case err != nil:
			return err
		case response.Status == http.StatusOK && response.Body == warmAnswer:
			return nil
		case response.Reason() != api.ReasonRouteNotFound || time.Now().After(deadline):
			return fmt.Errorf("GET %s: got %s", path, response)
		}
	}
}

// copyRouter runs one more router until the benchmark ends, and returns it once it is Ready.
func copyRouter(b *testing.B, h *harness.Harness, model *corev1.Pod, flags ...string) *corev1.Pod {
	model = model.DeepCopy()
	delete(model.Labels, "pod-template-hash") // Or the ReplicaSet would adopt it, and delete one.
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: model.Namespace, GenerateName: "simmer-router-copy-", Labels: model.Labels},
		Spec:       model.Spec,
	}
	pod.Spec.Containers[0].Args = append(pod.Spec.Containers[0].Args, flags...)
	h.Create(pod)
	b.Cleanup(func() { h.Delete(pod) })
	h.Eventually("the copy of the router is Ready", func() error {
		for _, router := range h.Replicas(harness.Router) {
			if router.Name == pod.Name {
				pod = router
				return nil
			}
		}
		return fmt.Errorf("%s is not", pod.Name)
	})
	return pod
}
