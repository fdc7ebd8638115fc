package egress

import (
	"net/netip"
	"strings"

	"simmer.dev/simmer/internal/policy"
)

// Refuses reports whether a host's spelling shows that a Dialer will not dial it for a
// namespace, unless a Policy lists it. It looks nothing up, so it reveals nothing.
func Refuses(reach policy.Reach, namespace, host string) bool {
	if reach != policy.Unlisted {
		return false
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if address, err := netip.ParseAddr(host); err == nil {
		return !isPublic(address)
	}
	_, _, own := serviceName(namespace, host)
	return host == "localhost" || !own && (strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".svc.cluster.local"))
}
