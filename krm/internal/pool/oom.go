package pool

import (
	"context"
	"fmt"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/krm/internal/templates"
	"simmer.dev/simmer/krm/internal/wire"
)

const (
	// terminationWait is how long the kubelet gets to say why a call lost its container.
	terminationWait = 10 * time.Second
	terminationPoll = 50 * time.Millisecond
	exitKilled      = 128 + int32(syscall.SIGKILL)
)

// awaitTermination returns how the function's container ended, or nil if it has not or nobody says.
// It takes the pod as it was when the call was sent.
func (b *backend) awaitTermination(ctx context.Context, before *corev1.Pod) *corev1.ContainerStateTerminated {
	ctx, cancel := context.WithTimeout(ctx, terminationWait)
	defer cancel()
	id := functionStatus(before).ContainerID
	for {
		closed := b.closed.Load()
		status := functionStatus(b.pod.Load())
		for _, ended := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if ended != nil && ended.ContainerID == id {
				return ended
			}
		}
		if closed || !pause.For(ctx, terminationPoll) {
			return nil
		}
	}
}

func functionStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == templates.FunctionContainer {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// blameForOOM says how a call used up its container's memory, to follow the function's name. It is
// empty if the container ended for another cause, or for another call. As under cgroup v1, where
// the kernel kills one process, the largest call is to blame. If the wrapper names none, or one
// too small to explain it, as when the memory went into files, each is.
func blameForOOM(pod *corev1.Pod, ended *corev1.ContainerStateTerminated, callID string) string {
	if ended == nil {
		return ""
	}
	limit := templates.MemoryLimit(pod)
	largest, named := wire.ParseLargestCall(ended.Message)
	if largest.MiB<<20 < limit.Value()/4 {
		largest, named = wire.LargestCall{}, false
	}
	// containerd can see the exit before the kernel's notice, and then reports a plain kill.
	killedWhileLarge := ended.Reason == "Error" && ended.ExitCode == exitKilled && !limit.IsZero() && largest.MiB<<20 > limit.Value()/2
	if ended.Reason != "OOMKilled" && !killedWhileLarge || named && largest.ID != callID {
		return ""
	}
	text := "ran out of memory in pod " + pod.Name
	if !limit.IsZero() {
		text += ", whose limit is " + limit.String()
	}
	if largest.MiB > 0 {
		text += fmt.Sprintf(", and this call held %d MiB", largest.MiB)
	}
	return text + "; raise the limit in the pod template, or lower the runner's concurrency"
}
