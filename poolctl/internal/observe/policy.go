package observe

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/pods"
)

// Policies knows the rules of each namespace.
type Policies interface {
	Rules(ctx context.Context, namespace string) (policy.Rules, error)
	Subscribe() <-chan struct{}
}

// A checkedPod is a pod as the core was last told of it.
type checkedPod struct {
	pod *corev1.Pod
	// denial says why it must not be claimed, if so.
	denial string
}

// followPods checks each pod whenever it or the Policies change. Admission is
// not enough: it never sees a label or an image that is set on a running pod.
func (o *Observer) followPods(ctx context.Context) error {
	o.checked = map[types.UID]checkedPod{}
	changes := o.Policies.Subscribe()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-changes:
				o.recheckPods(ctx)
			}
		}
	}()
	return informer.Follow(ctx, o.Cache, &corev1.Pod{}, func(pod *corev1.Pod) {
		o.podsMu.Lock()
		defer o.podsMu.Unlock()
		o.recordPolicyVerdict(ctx, pod)
		o.setPod(ctx, pod)
	}, func(pod *corev1.Pod) {
		o.podsMu.Lock()
		defer o.podsMu.Unlock()
		delete(o.checked, pod.UID)
		o.removePod(pod)
	})
}

func (o *Observer) recheckPods(ctx context.Context) {
	o.podsMu.Lock()
	defer o.podsMu.Unlock()
	for _, before := range o.checked {
		changed := o.recordPolicyVerdict(ctx, before.pod)
		if changed {
			o.setPod(ctx, before.pod)
		}
	}
}

// recordPolicyVerdict records the verdict on a pod, and reports whether it has changed.
func (o *Observer) recordPolicyVerdict(ctx context.Context, pod *corev1.Pod) bool {
	var denial string
	if rules, err := o.Policies.Rules(ctx, pod.Namespace); err != nil {
		denial = err.Error() // The namespace's arrival in the cache has it checked again.
	} else {
		denial = rules.Check(pod).Denial()
	}
	changed := denial != o.checked[pod.UID].denial
	o.checked[pod.UID] = checkedPod{pod, denial}
	if changed && denial != "" && pod.Labels[api.LabelFunction] == "" {
		o.Events.Eventf(pod, nil, corev1.EventTypeWarning, string(api.ReasonPolicyViolation), "Claim", "This pod is not claimed: %.200s", denial)
	}
	return changed
}

// policyProblem returns the problem of a pod that must not be claimed, or nil.
func (o *Observer) policyProblem(pod *corev1.Pod) *core.Problem {
	denial := o.checked[pod.UID].denial
	if denial == "" {
		return nil
	}
	return violation(denial)
}

// deniedByPolicy is in the API server's message when the webhook refuses a pod for a Policy.
const deniedByPolicy = `.simmer.dev" denied the request: policy "`

func violation(denial string) *core.Problem {
	return &core.Problem{Reason: api.ReasonPolicyViolation, Detail: denial,
		Summary: "a Policy does not allow its pods; change its Deployment, or ask for the Policy to be changed"}
}

func isAdminPort(port corev1.ContainerPort) bool { return port.Name == pods.AdminPortName }

// checkedParts returns what Policies check of a pod's spec, and where its fetcher or its probes listen.
func checkedParts(spec *corev1.PodSpec) corev1.PodSpec {
	brief := func(containers []corev1.Container) (out []corev1.Container) {
		for _, container := range containers {
			kept := corev1.Container{Name: container.Name, Image: container.Image}
			if container.Name == api.FetcherName {
				kept.Ports = container.Ports
			} else if at := slices.IndexFunc(container.Ports, isAdminPort); at >= 0 {
				kept.Ports = []corev1.ContainerPort{container.Ports[at]}
			}
			out = append(out, kept)
		}
		return out
	}
	return corev1.PodSpec{
		InitContainers: brief(spec.InitContainers), Containers: brief(spec.Containers),
		NodeSelector: spec.NodeSelector, RuntimeClassName: spec.RuntimeClassName,
	}
}
