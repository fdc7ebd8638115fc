// Package local is a router with no cluster, for simmer run. Calls take the same
// path through it as in a cluster, and so get the same headers and errors.
//
// It is importable only because the CLI is outside router/. It speaks in internal
// types, so it is no part of the public API, and may change in any release.
package local

import (
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/proxy"
	"simmer.dev/simmer/router/internal/routes"
	"simmer.dev/simmer/router/internal/upstream"
)

// These are the limits that a cluster's routers have by default.
const queueDepth = 1000

var limits = proxy.Limits{
	MaxHeaderBytes: 64 << 10, MaxBodyBytes: 1 << 30, ClientTimeout: 30 * time.Second, QueueTimeout: 30 * time.Second,
}

// New returns a router for one route, which must be valid and name one function.
//
// The caller stands in for poolctl. exchange applies allotments for the function,
// and returns what has changed in its demand.
// It should be called whenever urgent receives, and by one goroutine at a time.
func New(route *v1alpha1.Route) (handler http.Handler, exchange func(...*rpc.Allotment) []*rpc.Demand, urgent <-chan struct{}) {
	function := &metav1.ObjectMeta{Namespace: route.Namespace, Name: route.Spec.Function, UID: uuid.NewUUID(), ResourceVersion: "1"}
	set := routes.NewSet()
	set.Apply(map[types.NamespacedName]*routes.Route{{Namespace: route.Namespace, Name: route.Name}: routes.Compile(route)})
	table := slots.NewTable(slots.Config[*upstream.Instance]{
		QueueDepth: queueDepth, QueueTimeout: limits.QueueTimeout, Open: upstream.Open, Now: time.Now,
	})
	exchange = func(allotments ...*rpc.Allotment) []*rpc.Demand {
		for _, allotment := range allotments {
			allotment.FunctionUid = string(function.UID)
		}
		table.Apply(&rpc.Update{Functions: allotments, GrantsConnections: true})
		return table.TakeReport()
	}
	exchange()
	return &proxy.Handler{Directory: directory{set.Table(), function}, Slots: table, Limits: limits}, exchange, table.Urgent()
}

type directory struct {
	routes   *routes.Table
	function *metav1.ObjectMeta
}

func (d directory) Routes() *routes.Table                            { return d.routes }
func (d directory) Function(types.NamespacedName) *metav1.ObjectMeta { return d.function }
