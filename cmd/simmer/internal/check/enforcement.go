package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/network/netprobe"
)

const (
	// trialTimeout is within the command's own default, so that a slow node skips this check and fails none.
	trialTimeout   = 50 * time.Second
	cleanupTimeout = 10 * time.Second
	pollInterval   = 200 * time.Millisecond

	// labelTrial marks what one trial creates.
	labelTrial = "simmer.dev/check"

	enforcePolicies = "Turn on NetworkPolicy in the cluster's network plugin, or install one that has it."
)

// checkEnforcement has to try, since the API server stores policies whether or not anything acts on them.
func (c *cluster) checkEnforcement(ctx context.Context) ([]Finding, error) {
	poolctl, err := c.component("poolctl")
	if err != nil {
		return nil, err
	}
	t := &trial{client: c.Client, model: poolctl, name: probeName + "-" + rand.String(5)}
	enforced, err := t.run(ctx)
	var findings []Finding
	if err == nil && !enforced {
		findings, err = c.unprotected()
	}
	if leftErr := t.cleanUp(ctx); leftErr != nil {
		findings = append(findings, Finding{Status: Warning, Problem: "the trial could not clean up: " + leftErr.Error(),
			Remedy: fmt.Sprintf("Run 'kubectl delete pods,networkpolicies -n %s -l %s'.", c.SystemNamespace, labelTrial)})
	}
	return findings, err
}

// unprotected says what is open in a cluster that enforces no policy.
func (c *cluster) unprotected() ([]Finding, error) {
	findings := []Finding{{Status: Warning, Remedy: enforcePolicies,
		Problem: "a pod reached a port that a NetworkPolicy denies it, so no policy has any effect in this cluster, neither Simmer's nor yours"}}
	if runner, err := c.component("krm"); err == nil {
		findings = append(findings, found(Warning, "deployment", runner, "runs images for any pod in the cluster, which can also call its functions' pods",
			"Until policies are enforced, list the images in the chart value krm.allowedImages."))
	}
	pools, err := c.isolatedPools()
	for _, p := range pools {
		why, harm, remedy := "speaks Fission's protocol", "call its functions, and have its pods load code", "move the functions to a pool with a loader"
		if p.hasLoader() {
			why, harm, remedy = "can run commands", "call a function's server that listens on every address", "have servers listen on 127.0.0.1"
		}
		findings = append(findings, p.found(Warning, why+", so any pod in the cluster can "+harm,
			"Until policies are enforced, keep untrusted pods out of the cluster, or "+remedy+"."))
	}
	return findings, err
}

// A trial runs netprobe's two pods in Simmer's namespace, where their image can be pulled.
type trial struct {
	client client.Client
	// model lends them its image, and what decides where they may run.
	model   component
	name    string
	created []client.Object
}

func (t *trial) run(ctx context.Context) (enforced bool, err error) {
	limited, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	ended, err := t.probe(limited)
	switch {
	case err != nil && limited.Err() != nil && ctx.Err() == nil:
		return false, skipError(fmt.Sprintf("the trial's pods did not finish in %s; see 'kubectl events -n %s'", trialTimeout, t.model.Namespace))
	case refused(err):
		return false, skipError("the trial was refused: " + err.Error())
	case err != nil:
		return false, err
	case ended.ExitCode == 0:
		return true, nil
	case ended.ExitCode == netprobe.ExitNotEnforced:
		return false, t.checkOtherPolicies(ctx)
	default:
		return false, skipError(fmt.Sprintf("a pod of the trial ended with code %d: %.300s", ended.ExitCode, ended.Message))
	}
}

// probe returns how the pod that dials has ended, or the one that listens if it fails first.
func (t *trial) probe(ctx context.Context) (*corev1.ContainerStateTerminated, error) {
	listener := t.pod("listen")
	for _, object := range []client.Object{t.policy(), listener} {
		if err := t.create(ctx, object); err != nil {
			return nil, err
		}
	}
	if err := t.await(ctx, listener, func() bool { return listener.Status.PodIP != "" || informer.Finished(listener) }); err != nil {
		return nil, err
	}
	last := listener
	if !informer.Finished(listener) {
		last = t.pod("dial", listener.Status.PodIP)
		if err := t.create(ctx, last); err != nil {
			return nil, err
		}
	}
	// A mesh's proxy may keep the pod running.
	if err := t.await(ctx, last, func() bool { return terminationOf(last) != nil || informer.Finished(last) }); err != nil {
		return nil, err
	}
	if ended := terminationOf(last); ended != nil && (last != listener || ended.ExitCode != 0) {
		return ended, nil
	}
	return nil, skipError(fmt.Sprintf("the trial's pod %s was stopped: %s", last.Name, last.Status.Message))
}

func terminationOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == netprobe.Command {
			return container.State.Terminated
		}
	}
	return nil
}

// checkOtherPolicies returns a skipError if other policies may be what opened the denied port, both ways.
func (t *trial) checkOtherPolicies(ctx context.Context) error {
	var policies networkingv1.NetworkPolicyList
	if err := t.client.List(ctx, &policies, client.InNamespace(t.model.Namespace)); err != nil {
		return err
	}
	var enters, leaves string
	denied := rangeOf(corev1.ContainerPort{ContainerPort: netprobe.DeniedPort})
	for _, policy := range policies.Items {
		if len(rulesFor(&policy, t.podLabels(), denied)) > 0 {
			enters = policy.Name
		}
		if matches(&policy.Spec.PodSelector, t.podLabels()) &&
			slices.ContainsFunc(policy.Spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool { return overlaps(rule.Ports, denied) }) {
			leaves = policy.Name
		}
	}
	if enters == "" || leaves == "" {
		return nil
	}
	return skipError(fmt.Sprintf("the trial cannot tell, since in %s the NetworkPolicy %s may admit its pods to any port, and %s let them out; "+
		"have one of them leave out pods with the label %s", t.model.Namespace, enters, leaves, labelTrial))
}

func (t *trial) create(ctx context.Context, object client.Object) error {
	err := t.client.Create(ctx, object)
	// A request that was cut short may have been carried out.
	if !refused(err) {
		t.created = append(t.created, object)
	}
	return err
}

func (t *trial) await(ctx context.Context, pod *corev1.Pod, done func() bool) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := t.client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return err == nil && done(), err
	})
}

// cleanUp also works after an interrupt.
func (t *trial) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	var errs []error
	for _, object := range slices.Backward(t.created) {
		errs = append(errs, client.IgnoreNotFound(t.client.Delete(ctx, object, client.GracePeriodSeconds(0))))
	}
	return errors.Join(errs...)
}

// policy limits both directions, so that the pods meet under a default-deny, and one allow-all does not spoil the trial.
func (t *trial) policy() *networkingv1.NetworkPolicy {
	own := metav1.LabelSelector{MatchLabels: labels.Set{labelTrial: t.name}}
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &own}}
	ports := []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(netprobe.AllowedPort))}}
	return &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.model.Namespace, Name: t.name, Labels: own.MatchLabels},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: own,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: peers, Ports: ports}},
			Egress:      []networkingv1.NetworkPolicyEgressRule{{To: peers, Ports: ports}},
		},
	}
}

// podLabels keeps the chart's podLabels, which admission may require, but does not pass for a component.
func (t *trial) podLabels() labels.Set {
	set := labels.Merge(t.model.Spec.Template.Labels, labels.Set{labelTrial: t.name})
	delete(set, "app.kubernetes.io/name")
	delete(set, "app.kubernetes.io/component")
	return set
}

func (t *trial) pod(role string, args ...string) *corev1.Pod {
	model := t.model.Spec.Template.DeepCopy()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.model.Namespace, Name: t.name + "-" + role, Labels: t.podLabels(), Annotations: model.Annotations},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			// It stops even if this program is killed.
			ActiveDeadlineSeconds:        new(int64(2 * trialTimeout.Seconds())),
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			ImagePullSecrets:             model.Spec.ImagePullSecrets,
			NodeSelector:                 model.Spec.NodeSelector,
			Tolerations:                  model.Spec.Tolerations,
			SecurityContext:              model.Spec.SecurityContext,
			Containers: []corev1.Container{{
				Name: netprobe.Command, Image: t.model.image, Args: append([]string{netprobe.Command}, args...),
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
					Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("128Mi")},
				},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}
