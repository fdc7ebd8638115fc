package upstream

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/internal/rpc"
)

// The kernel also counts the time for which a receiver has no room, so a function that
// is slow to read a long request would lose it.
func TestOnlyAShortRequestMustBeAcknowledgedInTime(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	prober := NewProber()
	in := prober.Open(&rpc.Instance{Address: server.Listener.Addr().String(), Timeout: durationpb.New(time.Minute)})

	// All three use one connection.
	for _, size := range []int{1 << 10, 1 << 20, 1 << 10} {
		response, err := in.Call(t.Context(), &Request{Method: http.MethodPost, Target: "/", Body: make([]byte, size), Length: int64(size)})
		if err != nil {
			t.Fatal(err)
		}
		want := silenceLimit
		if size > receiveWindow {
			want = 0
		}
		if got := userTimeout(t, response.conn); got != want {
			t.Errorf("a request of %d bytes may go unacknowledged for %s, want %s", size, got, want)
		}
		_, _ = io.Copy(io.Discard, response)
		response.Close()
	}
	in.Close()
	if len(prober.conns) > 0 {
		t.Errorf("the prober still knows %v", prober.conns)
	}
}

func userTimeout(t *testing.T, c *conn) time.Duration {
	t.Helper()
	raw, err := c.socket.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	var milliseconds int
	closed := raw.Control(func(fd uintptr) {
		milliseconds, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
	})
	if err := errors.Join(closed, err); err != nil {
		t.Fatal(err)
	}
	return time.Duration(milliseconds) * time.Millisecond
}
