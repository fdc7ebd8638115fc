package jobs

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/spec/pooltemplate"
)

// nonRootUser runs a build when the pool names no user, or root.
const nonRootUser = 65532

// A Pool is what Jobs take from the pool of their function.
type Pool struct {
	// Image runs the pool's functions, and Runtime is their loader, if any.
	Image, Runtime string
	// Architecture is what the pool's scheduling says of the processor, if anything.
	Architecture []string

	pullPolicy corev1.PullPolicy
	user       int64
	proxies    []corev1.EnvVar
	// placement puts a Job where the pool's pods may run, as tightly confined as they are.
	placement corev1.PodSpec
}

// PoolOf reads a pool's pod template. It returns nil if that has no runtime container.
func PoolOf(template *corev1.PodTemplateSpec) *Pool {
	template = template.DeepCopy()
	container, pod := pooltemplate.RuntimeContainer(template), &template.Spec
	if container == nil {
		return nil
	}
	p := &Pool{
		Image: container.Image, Runtime: template.Annotations[api.AnnotationRuntime],
		Architecture: architecture(pod), pullPolicy: container.ImagePullPolicy, user: user(pod, container),
		placement: corev1.PodSpec{
			NodeName: pod.NodeName, NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations,
			PriorityClassName: pod.PriorityClassName, RuntimeClassName: pod.RuntimeClassName, SchedulerName: pod.SchedulerName,
			DNSPolicy: pod.DNSPolicy, DNSConfig: pod.DNSConfig, HostAliases: pod.HostAliases, HostUsers: pod.HostUsers,
			// The account may bring pull secrets of its own. Its token is not mounted.
			ImagePullSecrets: pod.ImagePullSecrets, ServiceAccountName: pod.ServiceAccountName,
		},
	}
	// Affinity to other pods is for serving, and could leave a Job no node.
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		p.placement.Affinity = &corev1.Affinity{NodeAffinity: pod.Affinity.NodeAffinity}
	}
	p.proxies = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool {
		return !slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, strings.ToUpper(v.Name))
	})
	return p
}

func user(pod *corev1.PodSpec, container *corev1.Container) int64 {
	var id *int64
	if pod.SecurityContext != nil {
		id = pod.SecurityContext.RunAsUser
	}
	if container.SecurityContext != nil && container.SecurityContext.RunAsUser != nil {
		id = container.SecurityContext.RunAsUser
	}
	if id == nil || *id == 0 {
		return nonRootUser
	}
	return *id
}

func architecture(pod *corev1.PodSpec) []string {
	if arch, ok := pod.NodeSelector[corev1.LabelArchStable]; ok {
		return []string{arch}
	}
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil || pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	var rules []string
	for _, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, rule := range term.MatchExpressions {
			if rule.Key == corev1.LabelArchStable {
				rules = append(append(rules, string(rule.Operator)), rule.Values...)
			}
		}
	}
	return rules
}
