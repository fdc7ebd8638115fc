package fission

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeTable writes a socket table of one row, as the kernel would.
func writeTable(t *testing.T, path, local, remote, state string) {
	row := []byte("  sl  local_address rem_address   st\n   0:")
	for _, text := range []string{local, remote} {
		address := netip.MustParseAddrPort(text)
		row = append(row, ' ')
		for word := range slices.Chunk(address.Addr().AsSlice(), 4) {
			row = fmt.Appendf(row, "%08X", binary.NativeEndian.Uint32(word))
		}
		row = fmt.Appendf(row, ":%04X", address.Port())
	}
	check(t, os.WriteFile(path, fmt.Appendf(row, " %s 00000000:00000000\n", state), 0o600))
}

func TestDrainWaitsOnlyForCallersOnOtherHosts(t *testing.T) {
	const timeWait = "06"
	for name, tc := range map[string]struct {
		local, remote, state string
		waits                bool
	}{
		"a router":            {"192.0.2.1:8888", "192.0.2.2:40000", stateEstablished, true},
		"a router, IPv6":      {"[2001:db8::1]:8888", "[2001:db8::2]:40000", stateEstablished, true},
		"a router, mapped":    {"[::ffff:192.0.2.1]:8888", "[::ffff:192.0.2.2]:40000", stateEstablished, true},
		"a router that left":  {"192.0.2.1:8888", "192.0.2.2:40000", timeWait, false},
		"loopback, mapped":    {"[::ffff:127.0.0.1]:8888", "[::ffff:127.0.0.2]:40000", stateEstablished, false},
		"the pod itself":      {"192.0.2.1:8888", "192.0.2.1:40000", stateEstablished, false},
		"a call going out":    {"192.0.2.1:40000", "192.0.2.2:8888", stateEstablished, false},
		"the listener itself": {"0.0.0.0:8888", "0.0.0.0:0", stateListen, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				table := filepath.Join(t.TempDir(), "tcp")
				writeTable(t, table, tc.local, tc.remote, tc.state)
				const callLength = time.Minute + time.Millisecond
				hangUp := time.AfterFunc(callLength, func() { writeTable(t, table, tc.local, tc.remote, timeWait) })
				defer hangUp.Stop()

				began, w := time.Now(), httptest.NewRecorder()
				New(nil, Config{Port: 8888}, nil).drain(w, httptest.NewRequest(http.MethodGet, "/drain", nil), []string{table, table + "6"})
				took := time.Since(began)
				lateBy := 50 * time.Millisecond
				if tc.waits {
					lateBy += time.Second
				}
				if w.Code != http.StatusOK || (took >= callLength) != tc.waits || took%callLength > lateBy {
					t.Errorf("answered %d after %v", w.Code, took)
				}
			})
		})
	}
}

func TestDrainEndsWithItsCallerAndAdmitsToBlindness(t *testing.T) {
	table, r := filepath.Join(t.TempDir(), "tcp"), New(nil, Config{Port: 8888}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	req, w := httptest.NewRequestWithContext(ctx, http.MethodGet, "/drain", nil), httptest.NewRecorder()
	r.drain(w, req, []string{table})
	if w.Code != http.StatusInternalServerError {
		t.Errorf("answered %d with no table to read", w.Code)
	}
	writeTable(t, table, "192.0.2.1:8888", "192.0.2.2:40000", stateEstablished)
	r.drain(httptest.NewRecorder(), req, []string{table})
}

// listenBriefly listens with the shortest backlog there is, and accepts nothing.
func listenBriefly(t *testing.T) (*net.TCPListener, *Runtime) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { l.Close() })
	raw, err := l.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) { check(t, syscall.Listen(int(fd), 1)) }))
	return l, New(nil, Config{Port: l.Addr().(*net.TCPAddr).Port}, nil)
}

func TestASaturatedRuntimeIsStillListening(t *testing.T) {
	l, r := listenBriefly(t)
	for queued := 0; ; queued++ {
		conn, err := net.DialTimeout("tcp", l.Addr().String(), dialTimeout)
		if err != nil {
			break
		}
		defer conn.Close()
		if queued > 16 {
			t.Fatal("the backlog does not fill")
		}
	}
	if !r.listening(t.Context()) || !r.acceptsOrStalls(t.Context()) {
		t.Error("a runtime with a full backlog was taken for dead")
	}
	l.Close()
	if r.listening(t.Context()) {
		t.Error("a runtime that has exited was taken for alive")
	}
}

func TestTheKernelsOwnTableIsUnderstood(t *testing.T) {
	_, r := listenBriefly(t)
	found, err := anySocket(socketTables, func(s socket) bool { return r.isListener(s) && s.local == r.address })
	if !found {
		t.Errorf("%v is not listed (error %v)", r.address, err)
	}
}
