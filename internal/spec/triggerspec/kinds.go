package triggerspec

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
)

// Kinds is the table of trigger kinds. Each row is in the file of its name.
var Kinds = []*Kind{scheduleKind, watchKind, natsKind}

// A Kind is all that admission, Policies and the CLI know of one source of events. Apart
// from IsSet, its functions are given only a spec that sets the kind, which may be invalid.
type Kind struct {
	// Name is the kind's field in the spec. The triggers component finds its driver by it.
	Name  string
	IsSet func(*v1alpha1.TriggerSpec) bool
	// Parsed returns the texts that are parsed. Admission bounds their length before that.
	Parsed func(*v1alpha1.TriggerSpec) []string
	Budget Budget

	// Secret and ServiceAccount return the fields secretName and serviceAccountName, if the
	// kind has them. Whoever writes the Trigger needs the right to use what they name.
	Secret, ServiceAccount func(*v1alpha1.TriggerSpec) string

	validate func(spec *v1alpha1.TriggerSpec, at *field.Path) field.ErrorList
	// summary follows the name in status.source.
	summary func(*v1alpha1.TriggerSpec) string
	// servers is nil if the kind dials nothing that its spec names.
	servers func(spec *v1alpha1.TriggerSpec, at *field.Path) []Server
}

// A Budget bounds what the running Triggers of one kind add up to in a namespace.
type Budget struct {
	Max int
	// Unit says what is counted, and Remedy how to use less.
	Unit, Remedy string
	// Cost is nil if each Trigger counts as one.
	Cost func(*v1alpha1.TriggerSpec) int
}

// A Server is one that a Trigger dials, if the namespace's Policies and its network allow that.
type Server struct {
	// Address is HOST:PORT, as far as Value shows it.
	Address string
	// Field names the server, and Value is all that the field holds.
	Field *field.Path
	Value string
}

// Path returns the path of the kind's field.
func (k *Kind) Path() *field.Path { return field.NewPath("spec", k.Name) }

// KindsOf returns the kinds that a spec sets. A valid spec sets exactly one.
func KindsOf(spec *v1alpha1.TriggerSpec) []*Kind {
	return slices.DeleteFunc(slices.Clone(Kinds), func(k *Kind) bool { return !k.IsSet(spec) })
}

// KindOf returns the first kind that a spec sets, or nil.
func KindOf(spec *v1alpha1.TriggerSpec) *Kind {
	if kinds := KindsOf(spec); len(kinds) > 0 {
		return kinds[0]
	}
	return nil
}

// Summary says in a few words where a Trigger's events come from.
func Summary(spec *v1alpha1.TriggerSpec) string {
	if kind := KindOf(spec); kind != nil {
		return kind.Name + " " + kind.summary(spec)
	}
	return ""
}

// Servers returns those that a Trigger dials.
func Servers(spec *v1alpha1.TriggerSpec) (servers []Server) {
	for _, kind := range KindsOf(spec) {
		if kind.servers != nil {
			servers = append(servers, kind.servers(spec, kind.Path())...)
		}
	}
	return servers
}

// ExplainRefusal says why a trigger may not dial a HOST:PORT, and what to do about it.
func ExplainRefusal(address string) string {
	return address + " is neither a public address nor a Service with a selector in this namespace; " +
		"name one that is, or have an administrator list the server in a Policy's connections.hosts"
}
