package informer

import corev1 "k8s.io/api/core/v1"

// Restarts returns the restart count of each container that has restarted, or
// that has ended and is about to.
func Restarts(pod *corev1.Pod) map[string]int32 {
	var restarts map[string]int32
	for _, container := range pod.Status.ContainerStatuses {
		count := container.RestartCount
		if container.State.Terminated != nil || container.State.Waiting != nil && container.LastTerminationState.Terminated != nil {
			count++
		}
		if count > 0 {
			if restarts == nil {
				restarts = map[string]int32{}
			}
			restarts[container.Name] = count
		}
	}
	return restarts
}

// Finished reports whether a pod's containers have stopped for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Condition is zero if the pod has none of that kind.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Ready reports whether a pod's condition Ready is true.
func Ready(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}
