package manifest

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
)

// Policies stands in for a cluster's Policies and Namespaces.
type Policies struct {
	policies   []*v1alpha1.Policy
	namespaces map[string]map[string]string // their labels
}

// Add takes in an object if it is a Policy, which it reports. An unknown field is
// an error, since a misspelt rule would let everything pass.
func (p *Policies) Add(o Object) (bool, error) {
	if kindOf(o.Content) != "Policy.simmer.dev" {
		return false, nil
	}
	added := &v1alpha1.Policy{}
	if unknown, err := o.decode(added); err != nil {
		return false, err
	} else if len(unknown) > 0 {
		return false, errors.New(strings.Join(unknown, "\n"))
	}
	if errs := policy.Validate(added); len(errs) > 0 {
		return false, o.placeErrors("", errs.ToAggregate())
	}
	p.policies = append(p.policies, added)
	return true, nil
}

// NoteNamespace remembers an object's labels if it is a Namespace.
func (p *Policies) NoteNamespace(o Object) {
	if object := (unstructured.Unstructured{Object: o.Content}); kindOf(o.Content) == "Namespace" {
		if p.namespaces == nil {
			p.namespaces = map[string]map[string]string{}
		}
		p.namespaces[object.GetName()] = object.GetLabels()
	}
}

// Rules returns the rules for an object, which is in fallback unless it names a
// namespace. What is not known of that namespace is taken to match a selector, so
// that no Policy is skipped in silence; assumed names the Policies for which it was.
func (p *Policies) Rules(o Object, fallback string) (rules policy.Rules, assumed []string) {
	namespace := cmp.Or((&unstructured.Unstructured{Object: o.Content}).GetNamespace(), fallback)
	if labels, known := p.namespaces[namespace]; known {
		return policy.For(p.policies, namespace, labels), nil
	}
	unknown := func(key string) bool { return key != corev1.LabelMetadataName || namespace == "" }
	var widened []*v1alpha1.Policy
	for _, original := range p.policies {
		wide := original.DeepCopy()
		selector := &wide.Spec.NamespaceSelector
		maps.DeleteFunc(selector.MatchLabels, func(key, _ string) bool { return unknown(key) })
		selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return unknown(r.Key) })
		if selector.Size() != original.Spec.NamespaceSelector.Size() {
			assumed = append(assumed, wide.Name)
		}
		widened = append(widened, wide)
	}
	rules = policy.For(widened, cmp.Or(namespace, metav1.NamespaceDefault), nil)
	return rules, slices.DeleteFunc(assumed, func(name string) bool { return !slices.Contains(rules.Names(), name) })
}

// Judge returns what the webhook would hold against the object, or against its
// pods. judged is false for an object that no Policy has a say on.
func (out Outcome) Judge(rules policy.Rules) (violations policy.Violations, judged bool, err error) {
	if len(rules.Names()) == 0 {
		return nil, false, nil
	}
	kind, content := kindOf(out.Content), out.Content
	var typed runtime.Object
	switch {
	case out.IsPool:
		typed = &corev1.Pod{}
		content, _, err = unstructured.NestedMap(content, templatePaths[kind]...)
		if err != nil {
			return nil, false, err
		}
	case kind == "Function.simmer.dev":
		typed = &v1alpha1.Function{}
	case kind == "Route.simmer.dev":
		typed = &v1alpha1.Route{}
	case kind == "Trigger.simmer.dev":
		typed = &v1alpha1.Trigger{}
	default:
		return nil, false, nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed); err != nil {
		return nil, false, err
	}
	violations = rules.Check(typed)
	for i := range violations {
		violations[i].Field = strings.Join(append(slices.Clone(templatePaths[kind]), violations[i].Field), ".")
	}
	return violations, true, nil
}

func kindOf(content map[string]any) string {
	return (&unstructured.Unstructured{Object: content}).GroupVersionKind().GroupKind().String()
}
