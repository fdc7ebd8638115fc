package krm

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"simmer.dev/simmer/krm/internal/templates"
)

// newCallDurations has no label for the image, since callers choose that.
func newCallDurations() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "simmer_krm_call_duration_seconds", Help: "How long calls to KRM functions took, by gRPC code.",
		Buckets: prometheus.ExponentialBuckets(0.005, 2, 15),
	}, []string{"code"})
}

func (r *runner) registerMetrics(registry prometheus.Registerer, source *templates.Source) error {
	gauge := func(name, help string, value func() int) error {
		return registry.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
	}
	return errors.Join(
		registry.Register(r.durations),
		gauge("simmer_krm_pods", "Pods of KRM functions that serve or are starting.", func() int { return r.pool.Usage().Pods }),
		gauge("simmer_krm_calls_running", "Calls to KRM functions that are running.", func() int { return r.pool.Usage().Running }),
		gauge("simmer_krm_calls_waiting", "Calls to KRM functions that wait for a pod.", func() int { return r.pool.Usage().Waiting }),
		gauge("simmer_krm_template_refused", "1 while the latest pod and Service templates are not in use.", func() int {
			if _, problem := source.Current(); problem != nil {
				return 1
			}
			return 0
		}),
	)
}
