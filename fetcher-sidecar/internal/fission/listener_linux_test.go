package fission

import (
	"net"
	"testing"
)

func TestAListenerIsFoundWithoutTheSocketTables(t *testing.T) {
	for name, tc := range map[string]struct{ network, address string }{
		"loopback":      {"tcp4", "127.0.0.1:0"},
		"any address":   {"tcp4", ":0"},
		"both families": {"tcp", ":0"},
	} {
		t.Run(name, func(t *testing.T) {
			l, err := net.Listen(tc.network, tc.address)
			check(t, err)
			defer l.Close()
			if r := New(nil, Config{Port: l.Addr().(*net.TCPAddr).Port}, nil); !hasListener(r.address) {
				t.Errorf("the listener at %v was not found at %v", l.Addr(), r.address)
			}
		})
	}
}

func TestAConnectionIsNotTakenForItsClosedListener(t *testing.T) {
	l, r := listenBriefly(t)
	caller, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	defer caller.Close()
	accepted, err := l.Accept()
	check(t, err)
	defer accepted.Close()
	l.Close()
	if hasListener(r.address) {
		t.Errorf("found a listener at %v", r.address)
	}
}
