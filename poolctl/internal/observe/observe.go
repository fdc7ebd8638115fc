// Package observe tells the core what the cluster holds.
package observe

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/engine"
)

// Fetchers keeps the connections to pods' fetchers.
type Fetchers interface {
	Connect(ctx context.Context, namespace string, pod types.UID, address string)
	Disconnect(pod types.UID)
}

// An Observer feeds informers' events to an engine.
type Observer struct {
	Cache    cache.Cache
	Engine   *engine.Engine
	Fetchers Fetchers
	Events   events.EventRecorder
	Policies Policies
	// Namespace is where the routers run.
	Namespace string

	// Each map belongs to one informer's goroutine.
	functions map[types.UID]seenFunction
	pools     map[types.UID]core.PoolKey

	// uninjected holds the UIDs of the pods that have had their Event. Pods come
	// from two informers: one for Simmer's namespace and one for the rest.
	uninjected sync.Map

	// changedPools wait to be read again, each named by its environment.
	changedPools workqueue.TypedInterface[reconcile.Request]

	// podsMu guards checked, and is taken before the engine's lock. It makes checking
	// a pod and telling the core one step, since a change of Policy also causes it.
	podsMu  sync.Mutex
	checked map[types.UID]checkedPod
}

// Start follows the cluster until the cache stops. It returns once the engine
// knows all that exists now.
func (o *Observer) Start(ctx context.Context) error {
	o.functions = map[types.UID]seenFunction{}
	o.pools = map[types.UID]core.PoolKey{}
	o.changedPools = informer.NewFairQueue("pools", nil)
	context.AfterFunc(ctx, o.changedPools.ShutDown)
	replicaSetChanged := func(set *appsv1.ReplicaSet) { o.poolChanged(poolKey(set.Namespace, set.Labels)) }
	setNode := func(name string, facts core.Node) {
		o.Engine.Change(func(c *core.Core) { c.SetNode(name, facts) })
	}

	if err := informer.Follow(ctx, o.Cache, &v1alpha1.Function{},
		func(f *v1alpha1.Function) { o.setFunction(ctx, f) }, o.removeFunction); err != nil {
		return err
	}
	if err := informer.Follow(ctx, o.Cache, &appsv1.Deployment{},
		func(d *appsv1.Deployment) { o.moveDeployment(d.UID, PoolOf(d)) },
		func(d *appsv1.Deployment) { o.moveDeployment(d.UID, core.PoolKey{}) }); err != nil {
		return err
	}
	if err := informer.Follow(ctx, o.Cache, &appsv1.ReplicaSet{}, replicaSetChanged, replicaSetChanged); err != nil {
		return err
	}
	o.followPools(ctx)
	if err := informer.Follow(ctx, o.Cache, &corev1.Node{},
		func(node *corev1.Node) {
			setNode(node.Name, core.Node{Zone: node.Labels[corev1.LabelTopologyZone], Cordoned: node.Spec.Unschedulable})
		},
		func(node *corev1.Node) { setNode(node.Name, core.Node{}) }); err != nil {
		return err
	}
	// Pods come last: a fetcher's claim for a function that the core does not
	// know gets its pod deleted.
	return o.followPods(ctx)
}
