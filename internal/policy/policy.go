// Package policy checks objects against the Policies that select their namespace. It
// does no I/O, so admission, the controllers and the CLI all come to one verdict.
//
// Policies are never merged into one set of rules. Each applies alone and an
// object must satisfy them all, so none can loosen another.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/clip"
)

// Rules are the Policies of one namespace. The zero value allows everything.
type Rules struct {
	namespace string
	policies  []*v1alpha1.Policy // by name
}

// For returns the rules of a namespace with the given labels. The Policies must
// not be modified afterwards.
func For(policies []*v1alpha1.Policy, namespace string, namespaceLabels map[string]string) Rules {
	set := labels.Merge(namespaceLabels, labels.Set{corev1.LabelMetadataName: namespace})
	rules := Rules{namespace: namespace}
	for _, policy := range policies {
		// A selector that makes no sense must not switch its Policy off.
		if selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.NamespaceSelector); err != nil || selector.Matches(set) {
			rules.policies = append(rules.policies, policy)
		}
	}
	slices.SortFunc(rules.policies, func(a, b *v1alpha1.Policy) int { return cmp.Compare(a.Name, b.Name) })
	return rules
}

// Names returns the names of the Policies, in order.
func (r Rules) Names() []string {
	names := make([]string, len(r.policies))
	for i, policy := range r.policies {
		names[i] = policy.Name
	}
	return names
}

// Check takes a Pod, a Deployment, a Function, a Route or a Trigger. Any other
// object passes, as does a Pod or Deployment that is no part of a pool.
func (r Rules) Check(object runtime.Object) Violations {
	return r.checkEach(func(c *checker) {
		switch o := object.(type) {
		case *corev1.Pod:
			c.pool(&o.ObjectMeta, &o.Spec, nil, v1alpha1.PodPatch{})
		case *appsv1.Deployment:
			c.pool(&o.Spec.Template.ObjectMeta, &o.Spec.Template.Spec, field.NewPath("spec", "template"), r.Injection().Pod)
			c.selector(o)
		case *v1alpha1.Function:
			c.function(o)
		case *v1alpha1.Route:
			c.route(&o.Spec)
		case *v1alpha1.Trigger:
			c.trigger(&o.Spec)
		}
	})
}

// A Violation is one field's breach of one Policy.
type Violation struct {
	Policy string
	Mode   v1alpha1.PolicyMode
	Field  string
	// Message says what is wrong and what is allowed, on one line.
	Message string
}

func (v Violation) String() string {
	return fmt.Sprintf("policy %q: %s: %s", v.Policy, v.Field, v.Message)
}

// Violations are in the order of their Policies' names.
type Violations []Violation

// In returns the violations of the Policies that are in a mode.
func (vs Violations) In(mode v1alpha1.PolicyMode) Violations {
	return slices.DeleteFunc(slices.Clone(vs), func(v Violation) bool { return v.Mode != mode })
}

// Below returns the violations in a field, such as spec.source, and in its parts.
func (vs Violations) Below(field string) Violations {
	return slices.DeleteFunc(slices.Clone(vs), func(v Violation) bool { return !strings.HasPrefix(v.Field+".", field+".") })
}

// Lines returns a line for each violation.
func (vs Violations) Lines() []string {
	lines := make([]string, len(vs))
	for i, v := range vs {
		lines[i] = v.String()
	}
	return lines
}

// Denial says why an object is refused. It is empty if it is not.
func (vs Violations) Denial() string {
	return strings.Join(vs.In(v1alpha1.PolicyEnforce).Lines(), "; ")
}

func modeOf(policy *v1alpha1.Policy) v1alpha1.PolicyMode {
	return cmp.Or(policy.Spec.Mode, v1alpha1.PolicyEnforce)
}

// A checker collects the violations of one Policy.
type checker struct {
	*v1alpha1.Policy
	namespace string
	found     Violations
}

func (r Rules) checkEach(check func(*checker)) Violations {
	c := checker{namespace: r.namespace}
	for _, c.Policy = range r.policies {
		check(&c)
	}
	return c.found
}

func (c *checker) addViolation(at *field.Path, format string, args ...any) {
	c.found = append(c.found, Violation{c.Name, modeOf(c.Policy), at.String(), fmt.Sprintf(format, args...)})
}

// oneOf refuses what no entry of list matches, unless the list is absent.
func (c *checker) oneOf(at *field.Path, what string, list []string, matches func(entry string) bool) {
	list = expand(list, c.namespace)
	if list != nil && !slices.ContainsFunc(list, matches) {
		c.addViolation(at, "%s is not allowed (allowed: %s)", what, quoteList(list))
	}
}

const placeholder = "{namespace}"

// expand fills in the placeholder. A nil list stays nil, and an empty one empty.
func expand(list []string, namespace string) []string {
	list = slices.Clone(list)
	for i := range list {
		list[i] = strings.ReplaceAll(list[i], placeholder, namespace)
	}
	return list
}

// Messages go into status and warnings, where room is short.
const (
	maxShownEntries = 16
	maxShownBytes   = 256
)

func quote(value string) string { return strconv.Quote(clip.To(value, maxShownBytes)) }

func quoteList(list []string) string {
	if len(list) == 0 {
		return "none"
	}
	var shown []string
	for _, entry := range list[:min(len(list), maxShownEntries)] {
		shown = append(shown, quote(entry))
	}
	if more := len(list) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, ", ")
}
