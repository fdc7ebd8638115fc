package pods

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/event"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/poolctl/internal/core"
)

const reasonEvicted = "Evicted"

// Eviction returns the eviction for disk space that a pod's status tells of, if there is one.
func Eviction(pod *corev1.Pod) *core.Problem {
	if pod.Status.Reason != reasonEvicted {
		return nil
	}
	return volumeFull(pod.Status.Message)
}

// ReadEviction returns the eviction for disk space that a pod's Events tell of, if there is one.
func ReadEviction(ctx context.Context, reader client.Reader, target core.Pod) (*core.Problem, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: target.Pool.Namespace, Name: target.Name, UID: target.UID}}
	message, err := event.LastMessage(ctx, reader, pod, reasonEvicted)
	if err != nil {
		return nil, err
	}
	return volumeFull(clip.To(message, maxLineBytes)), nil
}

// volumeFull recognises the kubelet's evictions for disk space, which differ from its others
// only in their message.
func volumeFull(message string) *core.Problem {
	if !strings.Contains(message, "EmptyDir volume") && !strings.Contains(message, "ephemeral") {
		return nil
	}
	return &core.Problem{Reason: api.ReasonVolumeFull, Detail: strings.TrimSpace(message),
		Summary: "the function's pod was evicted, because a volume or its ephemeral storage was full; write less, or raise that limit"}
}
