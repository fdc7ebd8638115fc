//go:build unix

package local

import (
	"context"
	"net/http"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/wakeup"
	localrouter "simmer.dev/simmer/router/local"
)

// loading makes calls wait for the supervisor, which ends a load that takes too long.
var loading = &rpc.Notice{Reason: string(api.ReasonLoading), Message: "the function is loading", ExtraWait: durationpb.New(24 * time.Hour)}

// A router holds calls until it is granted an instance.
type router struct {
	http.Handler
	// needsInstance receives when calls wait and there is no instance, or the router has
	// given up on the one that it had.
	needsInstance wakeup.Signal

	mu       sync.Mutex // guards the rest, and orders signals
	exchange func(...*rpc.Allotment) []*rpc.Demand
	instance string // the ID of the one that takes calls, if any
}

// newRouter returns a router that works until ctx ends.
func newRouter(ctx context.Context, route v1alpha1.RouteSpec) *router {
	handler, exchange, urgent := localrouter.New(&v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: route.Function}, Spec: route})
	r := &router{Handler: handler, exchange: exchange, needsInstance: wakeup.New()}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-urgent:
				r.mu.Lock()
				r.handleDemand(r.exchange())
				r.mu.Unlock()
			}
		}
	}()
	return r
}

// grant sends calls to an instance, that many at a time.
func (r *router) grant(instance *rpc.Instance, concurrency int32) {
	instance.Concurrency = concurrency
	all := func(n int32) *rpc.Allotment {
		return &rpc.Allotment{Grants: []*rpc.Grant{{Instance: instance, Slots: n}}, Limit: n}
	}
	r.allot(instance.GetId(), all(concurrency), all(rpc.DefaultConnections))
}

// hold makes calls wait for the next instance.
func (r *router) hold() {
	r.allot("", &rpc.Allotment{}, &rpc.Allotment{})
}

// refuse answers the calls that wait with an error. Later ones wait.
func (r *router) refuse(reason api.Reason, message string) {
	notice := &rpc.Notice{Reason: string(reason), Message: message, Refuse: true}
	r.allot("", &rpc.Allotment{Notice: notice}, &rpc.Allotment{Notice: notice})
}

func (r *router) allot(instance string, calls, connections *rpc.Allotment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	connections.Kind = rpc.SlotKind_SLOT_KIND_CONNECTION
	if r.instance != "" {
		calls.Withdraw, connections.Withdraw = []string{r.instance}, []string{r.instance}
	}
	r.instance = instance
	select {
	case <-r.needsInstance: // It told of the time before.
	default:
	}
	r.handleDemand(r.exchange(calls, connections))
}

func (r *router) handleDemand(demands []*rpc.Demand) {
	for len(demands) > 0 {
		demand := demands[0]
		demands = demands[1:]
		for _, holding := range demand.GetHoldings() {
			if holding.GetInstanceId() == r.instance && holding.GetFault() != rpc.Fault_FAULT_NONE {
				// The instance is no better for the other kind of slot.
				gone := []string{r.instance}
				r.instance = ""
				demands = append(demands, r.exchange(
					&rpc.Allotment{Withdraw: gone}, &rpc.Allotment{Kind: rpc.SlotKind_SLOT_KIND_CONNECTION, Withdraw: gone})...)
			}
		}
		if r.instance == "" && demand.GetWaiting() > 0 {
			// The router forgets a notice while no call waits. With no instance, the answer holds nothing new.
			r.exchange(&rpc.Allotment{Kind: demand.GetKind(), Notice: loading})
			r.needsInstance.Send()
		}
	}
}
