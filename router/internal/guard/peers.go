package guard

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/informer"
)

const (
	// A pod can call before its kubelet has published its address, so a caller
	// that is not known gets this long to become so.
	peerLookupTimeout = 5 * time.Second
	peerPollInterval  = 50 * time.Millisecond

	byAddress = "address"
	// podsWithAddress selects the pods that hold an address, of which a namespace cannot make any number.
	podsWithAddress = "status.podIP!=,status.phase!=Succeeded,status.phase!=Failed"
)

// peers admits the pods of one namespace, which it knows by their addresses.
type peers struct {
	namespace string
	pods      cache.Indexer
	synced    func() bool
}

func watchPeers(ctx context.Context, cluster kubernetes.Interface, namespace string) *peers {
	pods := cluster.CoreV1().Pods(namespace)
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &corev1.Pod{},
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = podsWithAddress
				return pods.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = podsWithAddress
				return pods.Watch(ctx, options)
			},
		}, cluster),
		Handler:   cache.ResourceEventHandlerFuncs{},
		Transform: keepAddresses,
		Indexers:  cache.Indexers{byAddress: addresses},
	})
	go controller.RunWithContext(ctx)
	return &peers{namespace, store.(cache.Indexer), controller.HasSynced}
}

// keepAddresses strips a pod to its name and the addresses that are its alone.
func keepAddresses(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	kept := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}}
	// A finished pod still shows an address that another may have been given.
	if !pod.Spec.HostNetwork && !informer.Finished(pod) {
		kept.Status.PodIPs = pod.Status.PodIPs
	}
	return kept, nil
}

func addresses(object any) (found []string, _ error) {
	for _, ip := range object.(*corev1.Pod).Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			found = append(found, address.String())
		}
	}
	return found, nil
}

func (*peers) problem() *Problem { return nil }

func (p *peers) authenticate(ctx context.Context, request *Request) (Caller, *Denial) {
	known := func(context.Context) (bool, error) {
		names, err := p.pods.IndexKeys(byAddress, request.Peer.String())
		return len(names) > 0, err
	}
	if ok, _ := known(ctx); ok || wait.PollUntilContextTimeout(ctx, peerPollInterval, peerLookupTimeout, false, known) == nil {
		return Caller{Auth: authNamespace, Name: p.namespace}, nil
	}
	if !p.synced() {
		return Caller{}, &Denial{Reason: api.ReasonAuthUnavailable, Message: "the router has yet to list the pods of the route's namespace"}
	}
	return Caller{}, &Denial{
		Reason:  api.ReasonForbidden,
		Message: request.Peer.String() + " is not a pod of the route's namespace; give the route auth to let others call it",
	}
}
