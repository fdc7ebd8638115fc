// Package netpoltest works out what NetworkPolicies allow, for tests that have no cluster
// to enforce them. It knows neither named ports nor ranges of ports,
// and allows nothing for them.
package netpoltest

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// An End is a pod or, if it has no namespace, an address outside the pods' network.
type End struct {
	Namespace string
	Labels    map[string]string
	Address   netip.Addr
}

// A Connection is one that From opens. Its protocol is TCP unless it says otherwise.
type Connection struct {
	From, To End
	Port     int32
	Protocol corev1.Protocol
}

// Allowed reports whether a connection may both leave the one end and enter the other.
// It takes a namespace's only label to be its name.
func Allowed(policies []networkingv1.NetworkPolicy, c Connection) bool {
	var egressLimited, mayLeave, ingressLimited, mayEnter bool
	for _, policy := range policies {
		applies := func(direction networkingv1.PolicyType, to End) bool {
			return policy.Namespace == to.Namespace && slices.Contains(policy.Spec.PolicyTypes, direction) && selects(&policy.Spec.PodSelector, to.Labels)
		}
		if applies(networkingv1.PolicyTypeEgress, c.From) {
			egressLimited = true
			for _, rule := range policy.Spec.Egress {
				mayLeave = mayLeave || c.usesOneOf(rule.Ports) && c.To.isOneOf(rule.To, policy.Namespace)
			}
		}
		if applies(networkingv1.PolicyTypeIngress, c.To) {
			ingressLimited = true
			for _, rule := range policy.Spec.Ingress {
				mayEnter = mayEnter || c.usesOneOf(rule.Ports) && c.From.isOneOf(rule.From, policy.Namespace)
			}
		}
	}
	return (mayLeave || !egressLimited) && (mayEnter || !ingressLimited)
}

func (c Connection) usesOneOf(ports []networkingv1.NetworkPolicyPort) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
		return ptr.Deref(p.Protocol, corev1.ProtocolTCP) == cmp.Or(c.Protocol, corev1.ProtocolTCP) &&
			p.EndPort == nil && (p.Port == nil || *p.Port == intstr.FromInt32(c.Port))
	})
}

// isOneOf takes the peers of a policy in the given namespace.
func (e End) isOneOf(peers []networkingv1.NetworkPolicyPeer, namespace string) bool {
	within := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(e.Address) }
	return len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		switch {
		case peer.IPBlock != nil:
			// Network plugins differ on whether a block matches pods, so no policy may rely on that.
			return e.Namespace == "" && within(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, within)
		case e.Namespace == "" || peer.PodSelector != nil && !selects(peer.PodSelector, e.Labels):
			return false
		case peer.NamespaceSelector == nil:
			return e.Namespace == namespace
		default:
			return selects(peer.NamespaceSelector, map[string]string{corev1.LabelMetadataName: e.Namespace})
		}
	})
}

func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		panic(err) // The test's own policy is malformed.
	}
	return parsed.Matches(labels.Set(set))
}
