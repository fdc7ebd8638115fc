package observe

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
)

type onePolicy struct {
	Policies
	v1alpha1.Policy
}

func (p *onePolicy) Rules(_ context.Context, namespace string) (policy.Rules, error) {
	return policy.For([]*v1alpha1.Policy{&p.Policy}, namespace, nil), nil
}

func TestCachedPodIsDeniedOnlyByAnEnforcedPolicyAndToldOnce(t *testing.T) {
	rules, recorder := &onePolicy{}, events.NewFakeRecorder(10)
	rules.Spec.Pools.Images, rules.Spec.Injection.Pod.RuntimeClassName = []string{"node"}, "gvisor"
	o := &Observer{Policies: rules, Events: recorder, checked: map[types.UID]checkedPod{}}
	pod := readyPod()
	pod.Spec.Containers, pod.Spec.RuntimeClassName = []corev1.Container{{Name: "runtime", Image: "python"}}, new("runc")
	pod = cached(pod)

	if !o.recordPolicyVerdict(t.Context(), pod) || o.recordPolicyVerdict(t.Context(), pod) || len(recorder.Events) != 1 {
		t.Errorf("got %d Events, want one change and one Event", len(recorder.Events))
	}
	if got := o.policyProblem(pod); got == nil || !strings.Contains(got.Detail, `"python"`) || !strings.Contains(got.Detail, `"runc"`) {
		t.Errorf("got the problem %+v, want the image and the runtime class", got)
	}
	rules.Spec.Mode = v1alpha1.PolicyWarn
	if !o.recordPolicyVerdict(t.Context(), pod) || o.policyProblem(pod) != nil {
		t.Errorf("a Policy that only warns gives the problem %+v", o.policyProblem(pod))
	}
}
