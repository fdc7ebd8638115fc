//go:build unix

package control

import (
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

const addressFile = "control.json"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDialTakesCommandsOnlyFromTheFetcherInTheFile(t *testing.T) {
	const command = `{"type":"retire","idleMs":7}` + "\n"
	for name, test := range map[string]struct {
		answer func(Address, net.Conn)
		ok     bool
	}{
		"the fetcher": {func(a Address, conn net.Conn) { _ = a.Admit(conn) }, true},
		"no key":      {func(Address, net.Conn) {}, false},
		"another key": {func(a Address, conn net.Conn) { _, _ = io.WriteString(conn, NewAddress(a.Socket).FetcherKey) }, false},
		"an echo":     {func(a Address, conn net.Conn) { _, _ = io.CopyN(conn, conn, int64(len(a.SupervisorKey))) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir()) // A socket's path must be short.
			address := NewAddress("socket")
			check(t, os.WriteFile(addressFile, address.Encode(), 0o600))
			listener, err := net.Listen("unix", address.Socket)
			check(t, err)
			defer listener.Close()
			go func() {
				if conn, err := listener.Accept(); err == nil {
					defer conn.Close()
					test.answer(address, conn)
					_, _ = io.WriteString(conn, command)
					_, _ = io.Copy(io.Discard, conn)
				}
			}()

			conn, err := Dial(addressFile)
			if !test.ok {
				if err == nil || !strings.Contains(err.Error(), "does not have the pod's key") {
					t.Fatalf("got %v, want a refusal", err)
				}
				return
			}
			check(t, err)
			defer conn.Close()
			if got, err := NewConn(conn).ReceiveCommand(); err != nil || got.IdleMs != 7 {
				t.Errorf("got %+v, %v; want the command that followed the key", got, err)
			}
		})
	}
}

func TestReadAddressRefusesWhatElseIsInItsPlace(t *testing.T) {
	write := func(text string) func() error {
		return func() error { return os.WriteFile(addressFile, []byte(text), 0o600) }
	}
	for name, test := range map[string]struct {
		make func() error
		want string
	}{
		"a FIFO":    {func() error { return syscall.Mkfifo(addressFile, 0o600) }, "not a regular file"},
		"text":      {write("a secret"), "holds no fetcher's address"},
		"no keys":   {write(`{"socket": "@simmer"}`), "holds no fetcher's address"},
		"too large": {write(string(NewAddress(strings.Repeat("x", maxAddressBytes)).Encode())), "holds no fetcher's address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			check(t, test.make())
			if _, err := ReadAddress(addressFile); err == nil || !strings.HasSuffix(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
