package pool

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// avoidFor outlasts the time that Kubernetes takes to notice a lost node, and to stop placing pods there.
const avoidFor = 2 * time.Minute

// suspectNode notes the node of a pod that has stopped answering, although its kubelet has told of no change.
func (p *Pool) suspectNode(pd *pod) {
	if isReady(pd.Pod) && pd.Spec.NodeName != "" {
		p.suspectNodes[pd.Spec.NodeName] = p.now.Add(avoidFor)
	}
}

// avoidSuspectNodes has a new pod prefer any other node.
func (p *Pool) avoidSuspectNodes(spec *corev1.PodSpec) {
	maps.DeleteFunc(p.suspectNodes, func(_ string, until time.Time) bool { return p.reached(until) })
	if len(p.suspectNodes) == 0 {
		return
	}
	others := corev1.PreferredSchedulingTerm{Weight: 100}
	for _, node := range slices.Sorted(maps.Keys(p.suspectNodes)) {
		// A field takes only one value.
		others.Preference.MatchFields = append(others.Preference.MatchFields,
			corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}})
	}
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	preferred := &spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, others)
}
