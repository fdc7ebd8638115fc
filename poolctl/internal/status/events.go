package status

import "simmer.dev/simmer/internal/x/ratelimit"

// Each Event is a write, and the recorder then holds it for six minutes or more.
// Hundreds a second that tell of routine work would crowd out the relabels.
const (
	routineEventBurst      = 100
	routineEventsPerSecond = 5
	limitedNamespaces      = 1024
)

// An eventLimiter limits each namespace's routine Events. Its zero value is ready to use.
type eventLimiter struct{ buckets ratelimit.Buckets[string] }

func (l *eventLimiter) allow(namespace string) bool {
	return l.buckets.GetOrCreate(namespace, ratelimit.Rule{Rate: routineEventsPerSecond, Burst: routineEventBurst, MaxKeys: limitedNamespaces}).Allow()
}
