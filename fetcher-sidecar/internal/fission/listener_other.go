//go:build !linux

package fission

import "net/netip"

func hasListener(netip.AddrPort) bool { return false }
