package egress

import (
	"errors"
	"net/netip"
	"syscall"
)

// ErrLocal is the cause for which NotLocal refuses an address.
var ErrLocal = errors.New("the address is loopback, link-local or a cloud's metadata service")

// local has the ranges that lead to the node and that package netip takes for global.
var local = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.100.100.200/32"), // Alibaba Cloud
	netip.MustParsePrefix("168.63.129.16/32"),   // Azure
	netip.MustParsePrefix("fd00:ec2::/32"),      // AWS
	netip.MustParsePrefix("fd20:ce::254/128"),   // Google Cloud
}

// NotLocal is a net.Dialer's Control for servers that may be anywhere on a private
// network. It keeps a tenant only from the component's own pod and from what its
// node alone is meant to reach.
func NotLocal(_, address string, _ syscall.RawConn) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return ErrLocal
	}
	if ip := unwrap(parsed.Addr().WithZone("")); !ip.IsGlobalUnicast() || within(local, ip) {
		return ErrLocal
	}
	return nil
}
