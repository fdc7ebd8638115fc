package pool

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/informer"
)

// Health says whether a Deployment has a pod to offer, and if not, why not.
type Health struct {
	Reason  api.Reason
	Message string
}

// Check reads the health of a Deployment from its status and its pods.
func Check(ctx context.Context, reader client.Reader, key client.ObjectKey) (Health, error) {
	var deployment appsv1.Deployment
	if err := reader.Get(ctx, key, &deployment); err != nil {
		return Health{}, err
	}
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return Health{}, err
	}
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return Health{}, err
	}

	health := Health{api.ReasonPoolNotReady, "it has no pods yet"}
	if deployment.Spec.Paused {
		health = Health{api.ReasonPoolEmpty, fmt.Sprintf("its rollout is paused; run 'kubectl rollout resume deployment/%s'", key.Name)}
	}
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			health = Health{api.ReasonPodCreationFailed, condition.Message}
		}
	}
	for _, pod := range pods.Items {
		// Pods from before an adoption lack the label, or have another runtime.
		if !IsLive(&pod) || IsClaimed(&pod) || pod.Labels[api.LabelEnvironment] != EnvironmentOf(&deployment) ||
			pod.Annotations[api.AnnotationRuntime] != deployment.Spec.Template.Annotations[api.AnnotationRuntime] {
			continue
		}
		if IsReady(&pod) && HasFetcher(&pod) {
			return Health{Reason: api.ReasonReady}, nil
		}
		if health.Reason == api.ReasonPoolNotReady {
			health = diagnose(&pod)
		}
	}
	return health, nil
}

// diagnose says why pod cannot be claimed.
func diagnose(pod *corev1.Pod) Health {
	if !HasFetcher(pod) {
		return Health{api.ReasonPoolNotInjected, "its pods have no fetcher; check that Simmer is installed and its webhook covers this namespace"}
	}
	if scheduled := informer.Condition(pod, corev1.PodScheduled); scheduled.Reason == corev1.PodReasonUnschedulable {
		return Health{api.ReasonUnschedulable, scheduled.Message}
	}
	hint := "the image must have the interpreter for " + pod.Annotations[api.AnnotationRuntime] + " on its PATH"
	if pod.Annotations[api.AnnotationRuntime] == "" {
		hint = "an image that does not speak Fission's protocol needs --runtime (the annotation " + api.AnnotationRuntime + ")"
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			switch waiting.Reason {
			case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
				return Health{api.ReasonImagePullFailed,
					fmt.Sprintf("cannot pull %s (%s); check its name and the pull secret", status.Image, waiting.Message)}
			case "CreateContainerConfigError", "CreateContainerError":
				return Health{api.ReasonPodCreationFailed, fmt.Sprintf("container %s: %s", status.Name, waiting.Message)}
			}
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		exit := status.State.Terminated
		if status.State.Waiting != nil {
			exit = status.LastTerminationState.Terminated
		}
		if exit != nil {
			return Health{api.ReasonRuntimeExited, fmt.Sprintf("container %s exited with code %d (%s); %s; see 'kubectl logs -n %s %s'",
				status.Name, exit.ExitCode, exitDetail(exit), hint, pod.Namespace, pod.Name)}
		}
	}
	if pod.Status.Phase == corev1.PodRunning && pod.Annotations[api.AnnotationRuntime] == "" {
		return Health{api.ReasonPoolNotReady, "its pods run but do not listen yet; " + hint}
	}
	return Health{api.ReasonPoolNotReady, "its pods are starting"}
}

func exitDetail(exit *corev1.ContainerStateTerminated) string {
	if exit.Message == "" {
		return exit.Reason
	}
	return exit.Reason + ": " + exit.Message
}

// IsReady reports whether pod takes traffic.
func IsReady(pod *corev1.Pod) bool {
	return IsLive(pod) && informer.Ready(pod)
}

// IsLive reports whether pod has not ended and is not being deleted.
func IsLive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && !informer.Finished(pod)
}

// IsClaimed reports whether pod has left its pool for a function.
func IsClaimed(pod *corev1.Pod) bool { return pod.Labels[api.LabelFunction] != "" }

// HasFetcher reports whether pod was injected.
func HasFetcher(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == api.FetcherName })
}
