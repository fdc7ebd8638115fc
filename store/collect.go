package store

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"

	"simmer.dev/simmer/store/internal/content"
)

var (
	heldBytes    = prometheus.NewGauge(prometheus.GaugeOpts{Name: "simmer_store_bytes", Help: "Size of all blobs, as the last collection found them."})
	deletedBlobs = prometheus.NewCounter(prometheus.CounterOpts{Name: "simmer_store_collected_blobs_total", Help: "Blobs that this replica has deleted."})
)

// collect runs a collection several times in each grace period, until ctx ends.
func collect(ctx context.Context, collector content.Collector) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		held, err := collector.Collect(ctx)
		if err == nil {
			heldBytes.Set(float64(held))
		} else if ctx.Err() == nil {
			collector.Log.Error(err, "Could not collect unused blobs")
		}
	}, collector.GracePeriod/6, 0.2, true)
}
