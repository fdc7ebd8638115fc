package relay

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start returns a client's connection through a relay, and the server's end of it.
func start(t *testing.T, drain time.Duration) (client, server net.Conn, stop context.CancelFunc, stopped chan struct{}) {
	front, back := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	defer back.Close()
	ctx, stop := context.WithCancel(t.Context())
	stopped = make(chan struct{})
	go func() {
		defer close(stopped)
		Serve(ctx, front, back.Addr().String(), drain)
	}()
	client = must(net.Dial("tcp", front.Addr().String()))
	server = must(back.Accept())
	for _, conn := range []net.Conn{client, server} {
		t.Cleanup(func() { conn.Close() })
		if err := conn.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
			t.Fatal(err)
		}
	}
	return client, server, stop, stopped
}

func TestAnOpenConnectionFinishesWhileTheRelayStops(t *testing.T) {
	client, server, stop, stopped := start(t, time.Hour)
	stop()
	request := strings.Repeat("x", 1<<20)
	go func() {
		must(io.WriteString(client, request))
		_ = client.(*net.TCPConn).CloseWrite()
	}()
	if got := must(io.ReadAll(server)); string(got) != request {
		t.Errorf("the server got %d bytes, want %d", len(got), len(request))
	}
	must(io.WriteString(server, "stored"))
	server.Close()
	if got := must(io.ReadAll(client)); string(got) != "stored" {
		t.Errorf("the client got %q, want the server's answer", got)
	}
	<-stopped
}

func TestAConnectionThatOutlastsTheDrainIsCut(t *testing.T) {
	client, _, stop, stopped := start(t, time.Millisecond)
	stop()
	if _, err := io.ReadAll(client); err != nil {
		t.Errorf("got %v, want the connection closed", err)
	}
	<-stopped
}

func TestAClientIsLetGoIfTheServerIsDown(t *testing.T) {
	down := must(net.Listen("tcp", "127.0.0.1:0"))
	down.Close()
	client, relayed := net.Pipe()
	relay(t.Context(), relayed, down.Addr().String())
	if got, err := io.ReadAll(client); err != nil || len(got) > 0 {
		t.Errorf("got %q and %v, want the connection closed", got, err)
	}
}
