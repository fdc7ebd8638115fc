package status

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/spec/routepath"
)

const (
	// disagreementGrace is how long routers may differ on a Route before its status says so.
	// It covers a change on its way to each, and a new router's fetch of an issuer's keys.
	disagreementGrace = 5 * time.Second // +limit=router-disagreement-time
	// connectTime is how long after the first router all have found a new leader.
	connectTime = 2 * time.Second
)

// verdicts holds what the connected routers make of Routes. Its zero value is ready for concurrent use.
type verdicts struct {
	mu           sync.Mutex // guards the fields below
	byRouter     map[string]map[types.NamespacedName]*rpc.RouteVerdict
	firstReport  time.Time
	disagreement map[types.NamespacedName]disagreement
}

type disagreement struct {
	uid        types.UID
	generation int64
	since      time.Time
}

// An outcome is what all routers together make of one generation of a Route.
type outcome struct {
	reason  api.Reason
	message string
	// applied is true if every router has judged the generation, and unanimous if all alike.
	applied, unanimous bool
}

func nameIn(verdict *rpc.RouteVerdict) types.NamespacedName {
	return types.NamespacedName{Namespace: verdict.GetNamespace(), Name: verdict.GetName()}
}

// record reports whether these are the router's first.
func (v *verdicts) record(router string, reported []*rpc.RouteVerdict) (first bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byRouter == nil {
		v.byRouter, v.disagreement = map[string]map[types.NamespacedName]*rpc.RouteVerdict{}, map[types.NamespacedName]disagreement{}
		v.firstReport = time.Now()
	}
	first = v.byRouter[router] == nil
	if first {
		v.byRouter[router] = map[types.NamespacedName]*rpc.RouteVerdict{}
	}
	for _, verdict := range reported {
		if verdict.GetUid() == "" {
			delete(v.byRouter[router], nameIn(verdict))
		} else {
			v.byRouter[router][nameIn(verdict)] = v.shared(verdict)
		}
	}
	return first
}

// shared returns another router's copy of a verdict if there is one, so that memory does not grow with their number.
func (v *verdicts) shared(verdict *rpc.RouteVerdict) *rpc.RouteVerdict {
	for _, theirs := range v.byRouter {
		if same := theirs[nameIn(verdict)]; proto.Equal(same, verdict) {
			return same
		}
	}
	return verdict
}

// differing returns the Routes on which another router has a verdict that this one does not share.
func (v *verdicts) differing(router string) (names []types.NamespacedName) {
	v.mu.Lock()
	defer v.mu.Unlock()
	own := v.byRouter[router]
	for _, theirs := range v.byRouter {
		for name, verdict := range theirs {
			if verdict != own[name] {
				names = append(names, name)
			}
		}
	}
	return names
}

func (v *verdicts) forgetRouter(router string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.byRouter, router)
}

func (v *verdicts) forgetRoute(name types.NamespacedName) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.disagreement, name)
}

// decide starts or stops the clock on a disagreement about a Route, and returns its outcome. If
// there is none yet, it says when to ask again, or returns zero if a report must come first.
func (v *verdicts) decide(route *v1alpha1.Route) (_ *outcome, wait time.Duration) {
	name := client.ObjectKeyFromObject(route)
	v.mu.Lock()
	defer v.mu.Unlock()
	var current []*rpc.RouteVerdict
	for _, theirs := range v.byRouter {
		if verdict := theirs[name]; verdict.GetUid() == string(route.UID) && verdict.GetGeneration() == route.Generation {
			current = append(current, verdict)
		}
	}
	if len(current) == 0 {
		delete(v.disagreement, name)
		return nil, 0
	}
	worst := slices.MaxFunc(current, bySeverity)
	o := &outcome{reason: api.Reason(worst.GetReason()), message: worst.GetMessage(), applied: len(current) == len(v.byRouter)}
	o.unanimous = o.applied && bySeverity(slices.MinFunc(current, bySeverity), worst) == 0
	if o.unanimous {
		delete(v.disagreement, name)
		// The router that does not serve it may have yet to connect.
		if left := connectTime - time.Since(v.firstReport); left > 0 && o.reason == api.ReasonReady && isFailing(route) {
			return nil, left
		}
		return o, 0
	}

	if known := v.disagreement[name]; known.uid != route.UID || known.generation != route.Generation {
		v.disagreement[name] = disagreement{route.UID, route.Generation, time.Now()}
	}
	if left := disagreementGrace - time.Since(v.disagreement[name].since); left > 0 {
		return nil, left
	}
	if o.reason == api.ReasonReady {
		o.reason, o.message = api.ReasonUpdating, "some routers have yet to hear of the route as it now is; check that they reach the API server"
	} else {
		o.message = "on some routers: " + o.message
	}
	return o, 0
}

// bySeverity orders all verdicts on one generation, so that the worst is always the same one.
func bySeverity(a, b *rpc.RouteVerdict) int {
	return cmp.Or(cmp.Compare(severity(a), severity(b)), cmp.Compare(a.GetReason(), b.GetReason()), cmp.Compare(a.GetMessage(), b.GetMessage()))
}

func severity(verdict *rpc.RouteVerdict) int {
	switch reason := api.Reason(verdict.GetReason()); {
	case reason == api.ReasonReady:
		return 0
	case reason == api.ReasonUpdating:
		return 1
	case !routepath.Unserved(reason):
		return 2
	default:
		return 3
	}
}

// isFailing reports whether status says that the Route's current generation is not Ready.
func isFailing(route *v1alpha1.Route) bool {
	ready := meta.FindStatusCondition(route.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.ObservedGeneration == route.Generation && ready.Reason != string(api.ReasonReady)
}
