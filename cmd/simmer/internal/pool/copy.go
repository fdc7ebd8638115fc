package pool

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
)

// LabelAdoptedFrom names the Deployment whose adoption made an object: its copy, or the
// Function and the Route that serve its application.
const LabelAdoptedFrom = "simmer.dev/adopted-from"

// CopySuffix follows an application's name in that of its copy.
const CopySuffix = "-pool"

// IsCopy reports whether Copy made deployment. One from before LabelAdoptedFrom is told from
// the pools that New makes by its environment, since theirs is their name.
func IsCopy(deployment *appsv1.Deployment) bool {
	app, named := strings.CutSuffix(deployment.Name, CopySuffix)
	selected := deployment.Spec.Selector != nil && deployment.Spec.Selector.MatchLabels[api.LabelPool] == deployment.Name
	return named && selected && (deployment.Labels[LabelAdoptedFrom] == app || EnvironmentOf(deployment) != deployment.Name)
}

// Copy returns a pool made from the pod template of app, and notes on how it
// differs. The copy loses each label by which something selects the
// application's pods, and keeps the rest, which policies and cost tools rely on.
func Copy(ctx context.Context, reader client.Reader, app *appsv1.Deployment, marks Marks, replicas int32) (*appsv1.Deployment, []string, error) {
	claimants, policies, err := selectorsIn(ctx, reader, app.Namespace)
	if err != nil {
		return nil, nil, err
	}
	template, err := OwnTemplate(app)
	if err != nil {
		return nil, nil, err
	}
	original := labels.Set(template.Labels)
	template.Labels = withoutSelected(original, claimants)
	var notes []string
	dropped := slices.DeleteFunc(slices.Sorted(maps.Keys(original)), labels.Set(template.Labels).Has)
	if len(dropped) > 0 {
		notes = append(notes, "the copy's pods do not have the labels that select the application's: "+strings.Join(dropped, ", "))
	}
	if dropSpreading(&template.Spec) {
		notes = append(notes, "the copy has no pod anti-affinity or topology spread, which could keep the application's pods off nodes")
	}

	meta := metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name + CopySuffix, Labels: map[string]string{LabelAdoptedFrom: app.Name}}
	sibling := newDeployment(*template, meta, marks, replicas)
	copied := labels.Set(sibling.Spec.Template.Labels)
	for _, s := range claimants {
		if s.Matches(copied) {
			notes = append(notes, fmt.Sprintf("%s selects the copy's pods whatever labels they lose; narrow its selector", s.owner))
		}
	}
	for _, s := range policies {
		if s.Matches(original) && !s.Matches(copied) {
			notes = append(notes, fmt.Sprintf("%s covers the application's pods but not the copy's", s.owner))
		}
	}
	return sibling, notes, nil
}

// withoutSelected removes labels from set until no selector matches what is left
// by a label that it has.
func withoutSelected(set labels.Set, selectors []selector) labels.Set {
	left := maps.Clone(set)
	// Losing one label can make a selector with NotIn match, hence the rounds.
	for {
		before := maps.Clone(left)
		for _, s := range selectors {
			if requirements, _ := s.Requirements(); s.Matches(before) {
				for _, requirement := range requirements {
					delete(left, requirement.Key())
				}
			}
		}
		if len(left) == len(before) {
			return left
		}
	}
}

// dropSpreading reports whether spec had rules to keep its pods apart.
func dropSpreading(spec *corev1.PodSpec) bool {
	had := len(spec.TopologySpreadConstraints) > 0
	spec.TopologySpreadConstraints = nil
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		spec.Affinity.PodAntiAffinity, had = nil, true
	}
	return had
}

type selector struct {
	labels.Selector
	owner string
}

// selectorsIn returns the selectors that would take a pod for part of an
// application, and those of NetworkPolicies. An HPA uses its Deployment's.
func selectorsIn(ctx context.Context, reader client.Reader, namespace string) (claimants, policies []selector, err error) {
	var (
		deployments     appsv1.DeploymentList
		services        corev1.ServiceList
		budgets         policyv1.PodDisruptionBudgetList
		networkPolicies networkingv1.NetworkPolicyList
	)
	for _, list := range []client.ObjectList{&deployments, &services, &budgets, &networkPolicies} {
		if err := reader.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return nil, nil, fmt.Errorf("find what selects the application's pods: %w", err)
		}
	}
	add := func(to *[]selector, owner string, s *metav1.LabelSelector) {
		// Kubernetes, too, takes a selector that does not parse to match nothing.
		if parsed, err := metav1.LabelSelectorAsSelector(s); err == nil {
			*to = append(*to, selector{parsed, owner})
		}
	}
	for _, deployment := range deployments.Items {
		add(&claimants, "Deployment "+deployment.Name, deployment.Spec.Selector)
	}
	for _, service := range services.Items {
		if len(service.Spec.Selector) > 0 {
			add(&claimants, "Service "+service.Name, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
		}
	}
	for _, budget := range budgets.Items {
		add(&claimants, "PodDisruptionBudget "+budget.Name, budget.Spec.Selector)
	}
	for _, policy := range networkPolicies.Items {
		add(&policies, "NetworkPolicy "+policy.Name, &policy.Spec.PodSelector)
	}
	return claimants, policies, nil
}
