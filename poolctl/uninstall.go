package poolctl

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/internal/kube/leftovers"
)

// Uninstall deletes the claimed pods and the pools' NetworkPolicies, which nothing else
// would do once poolctl is gone. It does nothing while poolctl's Deployment exists.
func Uninstall(ctx context.Context, cluster *rest.Config, config Config) error {
	clientset, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	return leftovers.Delete(ctx, clientset, config.Namespace, config.WatchNamespaces)
}
