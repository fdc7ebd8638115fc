package telemetry

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
)

// buckets reach from a warm call to the default timeout.
var buckets = []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}

// series are the metrics of one Function or Route.
type series struct {
	object   types.NamespacedName
	answers  *prometheus.CounterVec
	duration prometheus.Histogram
	queued   prometheus.Histogram // nil for a Route
	// successes is the counter in answers that nearly every call wants, once there has been one.
	successes atomic.Value
}

func (s *series) countAnswer(status int, reason api.Reason) {
	code := class(status)
	if code != "2xx" || reason != "" {
		s.answers.WithLabelValues(code, string(reason)).Inc()
		return
	}
	counter, known := s.successes.Load().(prometheus.Counter)
	if !known {
		counter = s.answers.WithLabelValues(code, "")
		s.successes.Store(counter)
	}
	counter.Inc()
}

func functionSeries(namespace, name string) *series {
	labels := prometheus.Labels{"namespace": namespace, "function": name}
	return &series{
		object:   types.NamespacedName{Namespace: namespace, Name: name},
		answers:  answers("simmer_function_calls_total", "Calls that have ended.", labels),
		duration: histogram("simmer_function_call_duration_seconds", "Time from a call's arrival to the end of its answer.", labels),
		queued:   histogram("simmer_function_queue_seconds", "Time that calls waited, if they found no free slot.", labels),
	}
}

func routeSeries(namespace, name string) *series {
	labels := prometheus.Labels{"namespace": namespace, "route": name}
	return &series{
		object:   types.NamespacedName{Namespace: namespace, Name: name},
		answers:  answers("simmer_route_requests_total", "Requests that have ended.", labels),
		duration: histogram("simmer_route_request_duration_seconds", "Time from a request's arrival to the end of its answer.", labels),
	}
}

func answers(name, help string, labels prometheus.Labels) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}, []string{"code", "reason"})
}

func histogram(name, help string, labels prometheus.Labels) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: labels, Buckets: buckets})
}

func (s *series) collect(metrics chan<- prometheus.Metric) {
	s.answers.Collect(metrics)
	s.duration.Collect(metrics)
	if s.queued != nil {
		s.queued.Collect(metrics)
	}
}

// A family holds the series of all objects of one kind.
type family struct {
	newSeries func(namespace, name string) *series
	// objects maps the UID of each to its *series, which is nil until its first call.
	objects sync.Map
}

func (f *family) add(uid types.UID) { f.objects.LoadOrStore(uid, (*series)(nil)) }

func (f *family) remove(uid types.UID) { f.objects.Delete(uid) }

// ensure makes an object's series at its first call. It returns nil for an object that is gone,
// so that a call which outlives its object does not bring the series back.
func (f *family) ensure(object *metav1.ObjectMeta) *series {
	for {
		found, exists := f.objects.Load(object.UID)
		if s, _ := found.(*series); s != nil || !exists {
			return s
		}
		f.objects.CompareAndSwap(object.UID, found, f.newSeries(object.Namespace, object.Name))
	}
}

func (f *family) collect(metrics chan<- prometheus.Metric) {
	// A name can pass to a new object during Range, and a duplicate would fail the scrape.
	seen := map[types.NamespacedName]bool{}
	for _, found := range f.objects.Range {
		if s, _ := found.(*series); s != nil && !seen[s.object] {
			seen[s.object] = true
			s.collect(metrics)
		}
	}
}
