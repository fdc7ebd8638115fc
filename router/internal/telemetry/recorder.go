// Package telemetry counts, traces and logs the calls that pass through a router.
package telemetry

import (
	"context"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/server/tracing"
)

// A Recorder keeps the series of the Functions and Routes that exist. No label
// comes from a request, so callers cannot add any. It is a prometheus.Collector.
type Recorder struct {
	log    logr.Logger
	tracer trace.Tracer // nil if tracing is off

	functions, routes family
	unrouted          *series
	routeReady        *prometheus.GaugeVec
}

// NewRecorder returns a recorder that uses ctx's logger and tracer.
func NewRecorder(ctx context.Context) *Recorder {
	r := &Recorder{
		log:       log.FromContext(ctx),
		functions: family{newSeries: functionSeries},
		routes:    family{newSeries: routeSeries},
		unrouted:  routeSeries("", ""),
		routeReady: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "simmer_route_ready", Help: "1 if the Route's Ready condition is true, else 0.",
		}, []string{"namespace", "route"}),
	}
	if tracer, enabled := tracing.FromContext(ctx); enabled {
		r.tracer = tracer
	}
	return r
}

// Follow keeps the series in step with the objects in a cache.
func (r *Recorder) Follow(ctx context.Context, informers cache.Informers) error {
	function := &metav1.PartialObjectMetadata{}
	function.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Function"))
	if err := informer.Follow(ctx, informers, function, r.setFunction, r.removeFunction); err != nil {
		return err
	}
	return informer.Follow(ctx, informers, &v1alpha1.Route{}, r.setRoute, r.removeRoute)
}

func (r *Recorder) setFunction(function *metav1.PartialObjectMetadata) { r.functions.add(function.UID) }

func (r *Recorder) removeFunction(function *metav1.PartialObjectMetadata) {
	r.functions.remove(function.UID)
}

func (r *Recorder) setRoute(route *v1alpha1.Route) {
	if route.Name == informer.Placeholder {
		return
	}
	r.routes.add(route.UID)
	var ready float64
	if meta.IsStatusConditionTrue(route.Status.Conditions, v1alpha1.ConditionReady) {
		ready = 1
	}
	r.routeReady.WithLabelValues(route.Namespace, route.Name).Set(ready)
}

func (r *Recorder) removeRoute(route *v1alpha1.Route) {
	r.routes.remove(route.UID)
	r.routeReady.DeleteLabelValues(route.Namespace, route.Name)
}

// Describe sends nothing, because descriptions come and go with their objects.
func (*Recorder) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (r *Recorder) Collect(metrics chan<- prometheus.Metric) {
	r.functions.collect(metrics)
	r.routes.collect(metrics)
	r.unrouted.collect(metrics)
	r.routeReady.Collect(metrics)
}
