package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/store/internal/content"
	"simmer.dev/simmer/store/internal/references"
)

// collect runs a collection several times in each grace period, until ctx ends.
func collect(ctx context.Context, store content.Store, names references.Cluster, grace time.Duration) error {
	held := prometheus.NewGauge(prometheus.GaugeOpts{Name: "simmer_store_bytes", Help: "Size of all blobs, as the last collection found them."})
	deleted := prometheus.NewCounter(prometheus.CounterOpts{Name: "simmer_store_collected_blobs_total", Help: "Blobs that this replica has deleted."})
	if err := errors.Join(metrics.Registry.Register(held), metrics.Registry.Register(deleted)); err != nil {
		return fmt.Errorf("register metrics: %w", err)
	}
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		totals, err := store.Collect(ctx, grace, names.Needed, names.Namespaces...)
		deleted.Add(float64(totals.Deleted))
		if err == nil {
			held.Set(float64(totals.HeldBytes))
		} else if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not collect unused blobs")
		}
	}, grace/6, 0.2, true)
	return nil
}
