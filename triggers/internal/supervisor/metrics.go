package supervisor

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type counts struct {
	ready                                          atomic.Bool
	backlog, attempts, delivered, failed, warnings atomic.Int64
}

var (
	triggerLabels = []string{"namespace", "trigger"}

	readyMetric    = prometheus.NewDesc("simmer_trigger_ready", "Whether the trigger takes events.", triggerLabels, nil)
	backlogMetric  = prometheus.NewDesc("simmer_trigger_backlog_events", "Events that wait or are being delivered.", triggerLabels, nil)
	attemptsMetric = prometheus.NewDesc("simmer_trigger_attempts_total", "Calls to the function, retries included.", triggerLabels, nil)
	eventsMetric   = prometheus.NewDesc("simmer_trigger_events_total", "Events that were delivered, or that failed for good.", append(triggerLabels, "outcome"), nil)
	warningsMetric = prometheus.NewDesc("simmer_trigger_warnings_total", "Errors other than failed calls, such as skipped ticks and gaps in a watch.", triggerLabels, nil)
)

// Describe implements prometheus.Collector.
func (*Supervisor) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{readyMetric, backlogMetric, attemptsMetric, eventsMetric, warningsMetric} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector. A standby runs no triggers.
func (s *Supervisor) Collect(metrics chan<- prometheus.Metric) {
	// A slow scraper must hold up no trigger.
	runners := map[client.ObjectKey]*runner{}
	s.mu.Lock()
	for namespace, t := range s.tenants {
		for name, r := range t.runners {
			runners[client.ObjectKey{Namespace: namespace, Name: name}] = r
		}
	}
	s.mu.Unlock()
	for key, r := range runners {
		emit := func(desc *prometheus.Desc, kind prometheus.ValueType, value int64, labels ...string) {
			metrics <- prometheus.MustNewConstMetric(desc, kind, float64(value), append([]string{key.Namespace, key.Name}, labels...)...)
		}
		var ready int64
		if r.counts.ready.Load() {
			ready = 1
		}
		emit(readyMetric, prometheus.GaugeValue, ready)
		emit(backlogMetric, prometheus.GaugeValue, r.counts.backlog.Load())
		emit(attemptsMetric, prometheus.CounterValue, r.counts.attempts.Load())
		emit(eventsMetric, prometheus.CounterValue, r.counts.delivered.Load(), "delivered")
		emit(eventsMetric, prometheus.CounterValue, r.counts.failed.Load(), "failed")
		emit(warningsMetric, prometheus.CounterValue, r.counts.warnings.Load())
	}
}
