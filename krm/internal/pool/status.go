package pool

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/internal/kube/informer"
)

// fatalWaitReasons are the reasons for a container's wait that mean more than slowness.
var fatalWaitReasons = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
	"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff",
}

func isReady(pod *corev1.Pod) bool {
	return pod.Status.PodIP != "" && informer.Ready(pod)
}

// failureOf says why a pod will not serve, to follow its name. It is empty while the pod may.
func failureOf(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, container.State.Terminated
		stuck := waiting != nil && slices.Contains(fatalWaitReasons, waiting.Reason)
		if stuck {
			ended = container.LastTerminationState.Terminated
		}
		switch {
		case ended != nil && (stuck || ended.ExitCode != 0):
			return detailed(fmt.Sprintf("has the container %s, which ended with status %d", container.Name, ended.ExitCode), ended.Reason, ended.Message)
		case stuck:
			return detailed("cannot start the container "+container.Name, waiting.Reason, waiting.Message)
		}
	}
	if informer.Finished(pod) {
		return detailed("has stopped", pod.Status.Reason, pod.Status.Message)
	}
	return ""
}

// progress says what a pod that does not serve is waiting for, to follow its name.
func progress(pd *pod) string {
	pod := pd.Pod
	if failure := failureOf(pod); failure != "" {
		return failure
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return detailed("is not scheduled", c.Message)
		}
	}
	switch {
	case isReady(pod) && pd.grants > 0:
		return "has stopped answering, on node " + pod.Spec.NodeName
	case isReady(pod):
		return "is Ready, but its wrapper does not answer; its node " + pod.Spec.NodeName + " may be lost, or a NetworkPolicy in the way"
	case pod.Status.Phase == corev1.PodRunning:
		return "is not Ready"
	default:
		return "is starting"
	}
}

func detailed(text string, details ...string) string {
	for _, detail := range details {
		detail = strings.TrimSpace(detail)
		if detail != "" {
			text += ": " + detail
		}
	}
	return text
}
