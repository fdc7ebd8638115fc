package routers

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/engine"
)

// journal records what a server passes on.
type journal chan string

func (j journal) Reported(router string, verdicts []*rpc.RouteVerdict) {
	j <- router + " reports " + verdicts[0].GetName()
}

func (j journal) Forget(router string) { j <- router + " is forgotten" }

type silentNode struct{}

func (silentNode) SilentBesidePoolctl() ([]string, <-chan struct{}) { return []string{"pod"}, nil }

type fixture struct {
	*testing.T
	server  *Server
	client  rpc.SlotsClient
	journal journal
	leading chan struct{}
	// ctx bounds every wait.
	ctx context.Context
}

func newFixture(t *testing.T) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &fixture{T: t, journal: make(journal, 100), leading: make(chan struct{}), ctx: ctx}
	f.server = &Server{Engine: engine.New(), Routes: f.journal, Nodes: silentNode{}, Leading: f.leading}
	transport := grpc.NewServer()
	rpc.RegisterSlotsServer(transport, f.server)
	go func() { _ = transport.Serve(listener) }()
	t.Cleanup(transport.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	f.client = rpc.NewSlotsClient(conn)
	return f
}

func (f *fixture) lead() {
	f.server.Engine.Start(func(action core.Action) {
		if send, ok := action.(core.Send); ok {
			f.server.Send(send.Router, send.Update)
		}
	})
	f.Cleanup(f.server.Engine.Stop)
	close(f.leading)
}

// report ignores an error, which Recv repeats.
func report(stream rpc.Slots_ExchangeClient, route string) {
	_ = stream.Send(&rpc.Report{Router: "r", Routes: []*rpc.RouteVerdict{{Name: route}}})
}

// open returns a stream, and the error that came in place of its first update.
func (f *fixture) open(route string) (rpc.Slots_ExchangeClient, error) {
	stream, err := f.client.Exchange(f.ctx)
	if err != nil {
		f.Fatal(err)
	}
	report(stream, route)
	_, err = stream.Recv()
	return stream, err
}

func (f *fixture) mustOpen(route string) rpc.Slots_ExchangeClient {
	stream, err := f.open(route)
	if err != nil {
		f.Fatal(err)
	}
	return stream
}

func (f *fixture) expect(entries ...string) {
	f.Helper()
	for _, want := range entries {
		select {
		case got := <-f.journal:
			if got != want {
				f.Fatalf("got %q, want %q", got, want)
			}
		case <-f.ctx.Done():
			f.Fatalf("got nothing, want %q", want)
		}
	}
}

func TestStandbyRefusesRoutersUntilItLeads(t *testing.T) {
	f := newFixture(t)
	if _, err := f.open("early"); status.Code(err) != codes.Unavailable {
		t.Fatalf("got %v, want Unavailable", err)
	}
	f.lead()
	f.mustOpen("late")
	f.expect("r reports late")
}

func TestOnlyAStandbyTellsOfSilence(t *testing.T) {
	f := newFixture(t)
	watch := func() rpc.Slots_WatchSilenceClient {
		stream, err := f.client.WatchSilence(f.ctx, &rpc.WatchSilenceRequest{})
		if err != nil {
			t.Fatal(err)
		}
		return stream
	}
	early := watch()
	if got, err := early.Recv(); !slices.Equal(got.GetPods(), []string{"pod"}) {
		t.Fatalf("got %v and %v, want the pod", got, err)
	}
	f.lead()
	if _, err := early.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("when the standby leads, its stream gets %v, want its end", err)
	}
	if _, err := watch().Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("a later stream gets %v, want Unavailable", err)
	}
}

func TestReplacedStreamIsIgnored(t *testing.T) {
	f := newFixture(t)
	f.lead()
	old, current := f.mustOpen("first"), f.mustOpen("second")
	report(old, "stale")
	if _, err := old.Recv(); status.Code(err) != codes.Aborted {
		t.Errorf("the old stream got %v, want Aborted", err)
	}
	report(current, "third")
	f.expect("r reports first", "r is forgotten", "r reports second", "r reports third")
	if err := current.CloseSend(); err != nil {
		t.Fatal(err)
	}
	f.expect("r is forgotten")
}

func TestRouterThatDoesNotReadIsCutOff(t *testing.T) {
	f := newFixture(t)
	f.lead()
	f.mustOpen("first")
	large := &rpc.Update{Functions: []*rpc.Allotment{{FunctionUid: strings.Repeat("x", 256<<10)}}}
	for range 2 * backlogLimit {
		f.server.Engine.View(func(*core.Core) { f.server.Send("r", large) })
	}
	f.expect("r reports first", "r is forgotten")
}
