package manifests

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Two soft constraints would cancel each other on nodes that lack the key of one.
func TestReplicasSpreadOverNodesWhetherOrNotThoseHaveZones(t *testing.T) {
	constraint := func(key string, when corev1.UnsatisfiableConstraintAction, skew int32) corev1.TopologySpreadConstraint {
		return corev1.TopologySpreadConstraint{
			TopologyKey: key, WhenUnsatisfiable: when, MaxSkew: skew,
			LabelSelector:  &metav1.LabelSelector{MatchLabels: componentEnd("", "router").Labels},
			MatchLabelKeys: []string{"pod-template-hash"}, NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
		}
	}
	zones := constraint(corev1.LabelTopologyZone, corev1.ScheduleAnyway, 1)
	for setting, want := range map[string][]corev1.TopologySpreadConstraint{
		"router.replicas=0":   {constraint(corev1.LabelHostname, corev1.DoNotSchedule, 1), zones},
		"router.replicas=3":   {constraint(corev1.LabelHostname, corev1.DoNotSchedule, 1), zones},
		"router.replicas=10":  {constraint(corev1.LabelHostname, corev1.DoNotSchedule, 4), zones},
		"requireSpread=false": {constraint(corev1.LabelHostname, corev1.ScheduleAnyway, 1)},
	} {
		if diff := cmp.Diff(want, deployments(t, setting)["simmer-router"].Spec.Template.Spec.TopologySpreadConstraints); diff != "" {
			t.Errorf("%s (-want +got):\n%s", setting, diff)
		}
	}
}

func TestPodsLeaveALostNodeSoonUnlessTheUserSaysOtherwise(t *testing.T) {
	const notReady, unreachable = corev1.TaintNodeNotReady + ":NoExecute 60", corev1.TaintNodeUnreachable + ":NoExecute 5"
	for setting, want := range map[string][]string{
		"":                               {notReady, unreachable},
		"tolerations[0].key=system":      {"system:", notReady, unreachable},
		"tolerations[0].operator=Exists": {":"},
		"tolerations[0].operator=Exists,tolerations[0].effect=NoSchedule":                           {":NoSchedule", notReady, unreachable},
		"tolerations[0].key=" + corev1.TaintNodeUnreachable + ",tolerations[0].tolerationSeconds=9": {corev1.TaintNodeUnreachable + ": 9", notReady},
	} {
		var got []string
		for _, toleration := range deployments(t, setting)["simmer-store"].Spec.Template.Spec.Tolerations {
			text := fmt.Sprintf("%s:%s", toleration.Key, toleration.Effect)
			if toleration.TolerationSeconds != nil {
				text += fmt.Sprint(" ", *toleration.TolerationSeconds)
			}
			got = append(got, text)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("--set %s (-want +got):\n%s", setting, diff)
		}
	}
}
