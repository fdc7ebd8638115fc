package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// Reach says whether Simmer's own components may dial a host for a namespace.
type Reach int

// The values of Reach.
const (
	// Unlisted means that no Policy has a say, so the component's own default holds.
	Unlisted Reach = iota
	// Allowed means that every enforced Policy with a list of hosts has this one.
	Allowed
	// Denied means that one of them does not.
	Denied
)

// Reach takes HOST:PORT. A bare HOST matches only the entries that have no port.
func (r Rules) Reach(host string) Reach {
	reach, e := Unlisted, splitEndpoint(host)
	for _, policy := range r.policies {
		list := policy.Spec.Connections.Hosts
		if list == nil || modeOf(policy) != v1alpha1.PolicyEnforce {
			continue
		}
		if !slices.ContainsFunc(expand(list, r.namespace), e.matches) {
			return Denied
		}
		reach = Allowed
	}
	return reach
}

func (c *checker) connection(at *field.Path, e endpoint) {
	c.oneOf(at, "a connection to "+quote(e.String()), c.Spec.Connections.Hosts, e.matches)
}

func (c *checker) trigger(spec *v1alpha1.TriggerSpec) {
	for _, server := range triggerspec.Servers(spec) {
		c.connection(server.Field, splitEndpoint(server.Address))
	}
}
