package policy

import (
	"fmt"
	"slices"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
)

// SourceHosts returns the lists that bound a fetch. Only its Job sees where a server sends it on to.
func (r Rules) SourceHosts() []prepare.HostList {
	var lists []prepare.HostList
	for _, policy := range r.policies {
		if hosts := policy.Spec.Sources.Hosts; hosts != nil && modeOf(policy) == v1alpha1.PolicyEnforce {
			lists = append(lists, prepare.HostList{Policy: policy.Name, Hosts: expand(hosts, r.namespace)})
		}
	}
	return lists
}

// CheckSourceHost returns an error unless every list allows the host of a URL. A
// URL may hold a signature, so the error repeats only its host.
func CheckSourceHost(lists []prepare.HostList, address string) error {
	e := endpointOf(address)
	for _, list := range lists {
		if !slices.ContainsFunc(list.Hosts, e.matches) {
			return fmt.Errorf("policy %q: the source leads to the host %s, which is not allowed (allowed: %s); ask for it to be added to sources.hosts",
				list.Policy, quote(e.String()), quoteList(list.Hosts))
		}
	}
	return nil
}
