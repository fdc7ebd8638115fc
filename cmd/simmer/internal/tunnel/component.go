package tunnel

import (
	"context"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

// OpenComponent forwards a loopback port to a ready pod of a component, which errors call title.
func OpenComponent(ctx context.Context, c *cluster.Connection, component, title, portName string) (*url.URL, error) {
	var pods corev1.PodList
	err := c.Client.List(ctx, &pods, client.InNamespace(c.SystemNamespace),
		client.MatchingLabels{"app.kubernetes.io/name": "simmer", "app.kubernetes.io/component": component})
	if err != nil {
		return nil, fmt.Errorf("find a %s: %w", title, err)
	}
	for _, pod := range pods.Items {
		port, ok := namedPort(&pod, portName)
		if !ok || !pool.IsReady(&pod) {
			continue
		}
		local, err := Open(ctx, c.Config, &pod, port)
		if err != nil {
			return nil, fmt.Errorf("forward a port to the %s %s: %w", title, pod.Name, err)
		}
		return local, nil
	}
	return nil, fmt.Errorf("namespace %s has no ready %s; if Simmer is installed elsewhere, give --simmer-namespace", c.SystemNamespace, title)
}

func namedPort(pod *corev1.Pod, name string) (int32, bool) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == name {
				return port.ContainerPort, true
			}
		}
	}
	return 0, false
}
