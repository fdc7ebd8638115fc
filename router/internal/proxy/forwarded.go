package proxy

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"simmer.dev/simmer/internal/x/headername"
)

const (
	forwardedFor = "X-Forwarded-For"
	realIP       = "X-Real-Ip"
)

// The starts of the names in which a proxy says where a request came from.
var forwardedPrefixes = []string{"Forwarded", "X-Forwarded-", realIP}

// ParseProxies reads addresses and CIDR ranges.
func ParseProxies(list []string) ([]netip.Prefix, error) {
	proxies := make([]netip.Prefix, len(list))
	for i, text := range list {
		address, err := netip.ParseAddr(text)
		if err == nil {
			proxies[i] = netip.PrefixFrom(address, address.BitLen())
			continue
		}
		proxies[i], err = netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("the trusted proxy %q is neither an IP address nor a range such as 10.0.0.0/16", text)
		}
	}
	return proxies, nil
}

func (h *Handler) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(h.TrustedProxies, func(proxies netip.Prefix) bool { return proxies.Contains(address) })
}

// resolveClient finds the call's peer, and its client: the last address in
// X-Forwarded-For that a trusted proxy has written.
func (c *call) resolveClient() {
	c.peer = parseAddress(c.r.RemoteAddr)
	c.client = c.peer
	if !c.trusts(c.peer) {
		return
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(c.r.Header[forwardedFor], ","), ",")) {
		address := parseAddress(strings.TrimSpace(hop))
		if !address.IsValid() {
			return
		}
		c.client = address
		if !c.trusts(address) {
			return
		}
	}
}

// parseAddress takes an address with or without a port.
func parseAddress(text string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap().WithZone("")
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap().WithZone("")
}

// addForwarded says where the request came from, on the word of trusted proxies alone.
func (c *call) addForwarded(header http.Header) {
	trusted := c.trusts(c.peer)
	for name := range header {
		// A proxy passes on the spelling with "_" as any other field of its caller's.
		if headername.HasPrefix(name, forwardedPrefixes...) && (!trusted || strings.Contains(name, "_")) {
			delete(header, name)
		}
	}
	if header["Forwarded"] == nil && header["X-Forwarded-Host"] == nil && c.r.Host != "" {
		host := c.r.Host
		header["X-Forwarded-Host"] = c.allocValue(host)
		if strings.ContainsAny(host, "[;,=") {
			host = `"` + host + `"`
		}
		header["Forwarded"] = c.allocValue("host=" + host + ";")
	}
	if c.r.TLS != nil && header["X-Forwarded-Proto"] == nil {
		header["X-Forwarded-Proto"] = []string{"https"}
	}
	header[forwardedFor] = c.allocValue(strings.Join(append(header[forwardedFor], c.peer.String()), ", "))
	header[realIP] = header[forwardedFor]
	if trusted {
		header[realIP] = []string{c.client.String()}
	}
}
