package memory

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"
)

const waitTimeout = 10 * time.Second

// A server has room for ten plain connections. It admits a call to /call and leaves
// one to /stray with no route, and holds both until the test ends.
type server struct {
	*testing.T
	*Connections
	address           string
	holding, answered chan struct{}
}

func start(t *testing.T) *server {
	t.Parallel()
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	s := &server{t, NewConnections(10*plainConnectionBytes+8<<10, 64<<10), tcp.Addr().String(), make(chan struct{}, 100), make(chan struct{})}
	calls := NewCalls(1 << 30)
	web := &http.Server{ConnContext: ConnContext, ConnState: ConnState, Protocols: &http.Protocols{}, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		reservation := Begin(r)
		if r.URL.Path == "/answered" {
			reservation.End()
			close(s.answered)
			return
		}
		defer reservation.End()
		if r.URL.Path == "/call" {
			reservation.Admit(calls, "team", netip.Addr{})
		}
		if r.URL.Path != "/" {
			s.holding <- struct{}{}
			<-r.Context().Done()
		}
	})}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = web.Serve(s.Listen(tcp, false)) }()
	t.Cleanup(func() {
		_ = web.Close()
		s.eventually("nothing is held", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.held == 0 && len(s.peers)+len(s.byHeld) == 0 && calls.Held() == 0
		})
	})
	return s
}

func (s *server) eventually(what string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// dial connects from 127.0.0.PEER, and sends text.
func (s *server) dial(peer byte, text string) net.Conn {
	s.Helper()
	c, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, peer)}}).Dial("tcp", s.address)
	if err != nil {
		s.Skipf("loopback has no such address: %v", err)
	}
	s.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(waitTimeout))
	_, _ = io.WriteString(c, text)
	return c
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func (s *server) wantServed(c net.Conn) {
	s.Helper()
	_, _ = io.WriteString(c, get("/"))
	if _, err := http.ReadResponse(bufio.NewReader(c), nil); err != nil {
		s.Fatalf("the connection from %s is not served: %v", c.LocalAddr(), err)
	}
}

func (s *server) wantClosed(c net.Conn) {
	s.Helper()
	if _, err := io.ReadAll(c); errors.Is(err, os.ErrDeadlineExceeded) {
		s.Fatalf("the connection from %s was left open", c.LocalAddr())
	}
}

func TestOldestConnectionsOfThePeerThatHoldsMostMakeRoom(t *testing.T) {
	s := start(t)
	neighbour, busy := s.dial(1, ""), s.dial(2, get("/call"))
	<-s.holding
	var flood []net.Conn
	for range 30 {
		flood = append(flood, s.dial(2, ""))
	}
	for _, c := range flood[:21] {
		s.wantClosed(c)
	}
	for _, c := range append(flood[21:], neighbour) {
		s.wantServed(c)
	}
	_ = busy.SetDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := busy.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || s.Shed() != 21 {
		t.Errorf("the connection with a call got %v, and %d were shed; want it open, and 21", err, s.Shed())
	}
}

func TestUnfinishedHeadCountsAgainstItsConnection(t *testing.T) {
	s := start(t)
	neighbour := s.dial(1, "")
	s.wantClosed(s.dial(2, "GET / HTTP/1.1\r\n"+strings.Repeat("a:\r\n", 4<<10)))
	s.wantServed(neighbour)
}

func TestAnsweredRequestCountsUntilItsConnectionIsIdle(t *testing.T) {
	s := start(t)
	var head strings.Builder
	for i := range 400 {
		fmt.Fprintf(&head, "A%d:\r\n", i)
	}
	held := func() int64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.held
	}
	// The handler returns at once, and net/http waits for the body.
	c := s.dial(1, "POST /answered HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n"+head.String()+"\r\n")
	<-s.answered
	if got := held(); got < plainConnectionBytes+400*FieldBytes {
		t.Errorf("%d bytes are held", got)
	}
	_, _ = io.WriteString(c, "x")
	s.eventually("only the connection is held", func() bool { return held() == plainConnectionBytes })
}

func TestStreamsWithNoRouteCountAgainstTheirConnection(t *testing.T) {
	s := start(t)
	neighbour := s.dial(1, "")
	transport := &http.Transport{Protocols: &http.Protocols{}, DialContext: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext}
	transport.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 100)
	open := func(path string) {
		go func() {
			_, err := (&http.Client{Transport: transport}).Get("http://" + s.address + path)
			failed <- err
		}()
		<-s.holding
	}
	for range 20 {
		open("/call")
	}
	if s.Shed() > 0 {
		t.Fatal("admitted calls counted against their connection")
	}
	for streams := 0; s.Shed() == 0; streams++ {
		if streams*streamBytes > 10*plainConnectionBytes {
			t.Fatalf("%d streams are held", streams)
		}
		open("/stray")
	}
	if err := <-failed; err == nil {
		t.Error("the connection was not closed")
	}
	s.wantServed(neighbour)
}

func TestNoNamespaceAndNoCallerTakesAllTheRoom(t *testing.T) {
	const limit = 100 << 20
	// fill admits calls until one is refused, and returns the percentage that is then held.
	fill := func(calls *Calls, namespace func(int) string, caller func(int) string) int64 {
		for i := 0; ; i++ {
			reservation := Begin(httptest.NewRequest(http.MethodGet, "/", nil))
			if !reservation.Admit(calls, namespace(i), netip.MustParseAddr(caller(i))) {
				return (100*calls.Held() + limit/2) / limit
			}
		}
	}
	one := func(text string) func(int) string { return func(int) string { return text } }
	many := func(format string) func(int) string { return func(i int) string { return fmt.Sprintf(format, i) } }

	calls := NewCalls(limit)
	if got := fill(calls, one("flood"), many("2001:db8::%x")); got != 67 {
		t.Errorf("one caller holds %d%%, want 67", got)
	}
	if got := fill(calls, one("neighbour"), one("2001:db8::1")); got != 73 {
		t.Errorf("with that proxy's calls to another namespace %d%% are held, want 73", got)
	}
	calls = NewCalls(limit)
	if got := fill(calls, one("flood"), many("2001:db8:%x::1")); got != 80 {
		t.Errorf("one namespace holds %d%%, want 80", got)
	}
	if got := fill(calls, one("neighbour"), one("192.0.2.1")); got != 93 {
		t.Errorf("with its neighbour's calls %d%% are held, want 93", got)
	}
}
