package status

import "simmer.dev/simmer/internal/x/ratelimit"

// Each Event is a write, and the recorder then holds it for six minutes or more.
// Hundreds a second that tell of routine work would crowd out the relabels.
const (
	routineEventBurst      = 100
	routineEventsPerSecond = 5
	rationedNamespaces     = 1024
)

// A ration limits each namespace's routine Events. Its zero value is ready to use.
type ration struct{ buckets ratelimit.Buckets[string] }

func (r *ration) allows(namespace string) bool {
	return r.buckets.GetOrCreate(namespace, ratelimit.Rule{Rate: routineEventsPerSecond, Burst: routineEventBurst, MaxKeys: rationedNamespaces}).Allow()
}
