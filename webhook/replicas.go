package webhook

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// withoutTickets selects the replicas of a release that issues no tickets.
const withoutTickets = "app.kubernetes.io/name=simmer,app.kubernetes.io/component=webhook,!simmer.dev/issues-tickets"

// watchOlderReplicas returns a function that reports whether such a replica may be serving.
// An API server that asks it for a ticket gets none, so during an upgrade or a rollback to
// require one would fail writes. It would also hide nothing, since that replica answers anyone.
func watchOlderReplicas(ctx context.Context, client kubernetes.Interface, namespace string) (func() bool, error) {
	pods := corev1informers.NewFilteredPodInformer(client, namespace, 0, cache.Indexers{},
		func(options *metav1.ListOptions) { options.LabelSelector = withoutTickets })
	go pods.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), pods.HasSynced) {
		return nil, fmt.Errorf("list the webhook's replicas: %w", context.Cause(ctx))
	}
	return func() bool {
		return slices.ContainsFunc(pods.GetStore().List(), func(item any) bool { return mayServe(item.(*corev1.Pod), time.Now()) })
	}, nil
}

// mayServe leaves out a pod that has ended, or is past its grace period, as on a node that has gone.
func mayServe(pod *corev1.Pod, now time.Time) bool {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !ended && (pod.DeletionTimestamp == nil || now.Before(pod.DeletionTimestamp.Time))
}
