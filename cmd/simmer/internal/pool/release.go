package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
)

// ClaimedFrom returns the pods that functions have claimed from the named Deployments, which need not exist.
func ClaimedFrom(ctx context.Context, reader client.Reader, namespace string, deployments ...string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{api.LabelFunction}); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return !slices.Contains(deployments, pod.Annotations[api.AnnotationPool])
	}), nil
}

// Exclusive says what may keep a Deployment's new pods from running beside its old ones, or "".
func Exclusive(deployment *appsv1.Deployment) string {
	pod := &deployment.Spec.Template.Spec
	switch {
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "the strategy Recreate"
	case slices.ContainsFunc(pod.Containers, hasHostPort):
		return "a hostPort"
	case pod.Affinity != nil && pod.Affinity.PodAntiAffinity != nil && len(pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0:
		return "a required pod anti-affinity"
	case deployment.Spec.Strategy.RollingUpdate != nil && isZero(deployment.Spec.Strategy.RollingUpdate.MaxSurge):
		return "a maxSurge of 0"
	default:
		return ""
	}
}

func hasHostPort(container corev1.Container) bool {
	return slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
}

func isZero(surge *intstr.IntOrString) bool {
	return surge != nil && strings.TrimSuffix(surge.String(), "%") == "0"
}

// Rollout says what a Deployment's rollout waits for, or "" once it is complete, and
// whether it has stalled.
func Rollout(deployment *appsv1.Deployment) (pending string, stalled bool) {
	want, status := ptr.Deref(deployment.Spec.Replicas, 1), &deployment.Status
	switch {
	case status.ObservedGeneration < deployment.Generation:
		return "its rollout has not begun", false
	case status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want:
		return "", false
	case deployment.Spec.Paused:
		return fmt.Sprintf("its rollout is paused; run 'kubectl rollout resume deployment/%s'", deployment.Name), true
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentProgressing && condition.Status == corev1.ConditionFalse {
			return condition.Message, true
		}
	}
	return fmt.Sprintf("%d of %d pods are up to date, %d are not, and %d are available",
		status.UpdatedReplicas, want, status.Replicas-status.UpdatedReplicas, status.AvailableReplicas), false
}
