package component

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/x/ratelimit"
)

// Each Event is a write, and the recorder holds it for six minutes or more.
const (
	eventBurst        = 500 // +limit=kubernetes-event-burst
	eventsPerSecond   = 10  // +limit=kubernetes-events-per-second
	limitedNamespaces = 1024
)

// A limitedRecorder drops the Events of a namespace that has had too many.
type limitedRecorder struct {
	next    events.EventRecorder
	buckets ratelimit.Buckets[string]
}

// Eventf implements events.EventRecorder.
func (r *limitedRecorder) Eventf(regarding, related runtime.Object, kind, reason, action, note string, args ...any) {
	var namespace string
	if object, ok := regarding.(client.Object); ok {
		namespace = object.GetNamespace()
	}
	if r.buckets.GetOrCreate(namespace, ratelimit.Rule{Rate: eventsPerSecond, Burst: eventBurst, MaxKeys: limitedNamespaces}).Allow() {
		r.next.Eventf(regarding, related, kind, reason, action, note, args...)
	}
}
