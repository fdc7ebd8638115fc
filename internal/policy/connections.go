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

// Reach judges HOST:PORT. A bare HOST matches only the entries that have no port.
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

func (j *judge) connection(at *field.Path, e endpoint) {
	j.oneOf(at, "a connection to "+quote(e.String()), j.Spec.Connections.Hosts, e.matches)
}

func (j *judge) trigger(spec *v1alpha1.TriggerSpec) {
	for _, server := range triggerspec.Servers(spec) {
		j.connection(server.Field, splitEndpoint(server.Address))
	}
}
