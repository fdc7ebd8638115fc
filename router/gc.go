package router

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// minHeadroom is about how much a router may allocate between two garbage collections,
// however little it holds. By Go's own rule, which is as much again as is live,
// a busy router with few routes would collect dozens of times a second.
const minHeadroom = 16 << 20

// tuneGC keeps to minHeadroom until ctx ends, unless GOGC is set. BenchmarkProxy measures the gain.
func tuneGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks, current := time.Tick(time.Second), 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(live)
		// Each change stops the world for a moment.
		if wanted := gcPercent(live[0].Value.Uint64()); wanted != current {
			current = wanted
			debug.SetGCPercent(wanted)
		}
	}
}

// gcPercent goes in whole hundreds, so that it seldom changes. It has a limit
// because the heap may grow suddenly, and the percentage follows a second later.
func gcPercent(liveBytes uint64) int {
	return 100 * int(min(max(minHeadroom/max(liveBytes, 1), 1), 4))
}
