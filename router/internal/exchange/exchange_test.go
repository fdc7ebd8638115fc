package exchange

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type backend struct{}

func (backend) Close() {}

// verdicts has one verdict in all, and whatever a test sends as a change.
type verdicts struct {
	changed chan struct{}
	pending atomic.Pointer[rpc.RouteVerdict]
}

func (v *verdicts) Changed() <-chan struct{} { return v.changed }

func (v *verdicts) TakeVerdicts(all bool) []*rpc.RouteVerdict {
	if all {
		return []*rpc.RouteVerdict{{Name: "all"}}
	}
	if verdict := v.pending.Swap(nil); verdict != nil {
		return []*rpc.RouteVerdict{verdict}
	}
	return nil
}

// A stream is poolctl's end of an exchange, which lasts until end is closed.
type stream struct {
	rpc.Slots_ExchangeServer
	end chan struct{}
}

// A fixture is a client, and a poolctl that the test speaks for.
type fixture struct {
	rpc.UnimplementedSlotsServer
	rpc.UnimplementedCredentialsServer
	t *testing.T
	// standbys is how many streams will yet be turned away.
	standbys atomic.Int32
	streams  chan stream
	// silences is what the standby says. It takes the lead when that is closed.
	silences  chan *rpc.Silence
	connected chan struct{}
	table     *slots.Table[backend]
	routes    verdicts
}

func (f *fixture) Exchange(server rpc.Slots_ExchangeServer) error {
	if f.standbys.Add(-1) >= 0 {
		return status.Error(codes.Unavailable, "not the leader")
	}
	s := stream{server, make(chan struct{})}
	f.streams <- s
	select {
	case <-s.end:
	case <-server.Context().Done():
	}
	return nil
}

func (f *fixture) WatchSilence(_ *rpc.WatchSilenceRequest, server rpc.Slots_WatchSilenceServer) error {
	for {
		select {
		case silence, standby := <-f.silences:
			if !standby {
				return nil
			}
			if err := server.Send(silence); err != nil {
				return err
			}
		case <-server.Context().Done():
			return nil
		}
	}
}

func (*fixture) Follow(_ *rpc.FollowCredentials, server rpc.Credentials_FollowServer) error {
	err := server.Send(&rpc.CredentialUpdate{Complete: true})
	<-server.Context().Done()
	return err
}

// start connects a client. wrap may come between it and poolctl.
func start(t *testing.T, standbys int32, wrap func(net.Listener) net.Listener) *fixture {
	f := &fixture{t: t, streams: make(chan stream, 8), connected: make(chan struct{}, 8), routes: verdicts{changed: make(chan struct{}, 1)}}
	f.standbys.Store(standbys)
	f.silences = make(chan *rpc.Silence, 1)
	f.table = slots.NewTable(slots.Config[backend]{QueueDepth: 1, Now: time.Now, Open: func(*rpc.Instance) backend { return backend{} }})

	// httptest has a certificate for loopback.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: donor.TLS.Certificates})))
	rpc.RegisterSlotsServer(server, f)
	rpc.RegisterCredentialsServer(server, f)
	go func() { _ = server.Serve(wrap(listener)) }()

	client := &Client{
		Name: "router-1", Address: listener.Addr().String(), TLS: donor.Client().Transport.(*http.Transport).TLSClientConfig,
		Slots: f.table, Routes: &f.routes, Credentials: held{}, Connected: func() { f.connected <- struct{}{} },
		Probe: func(_ context.Context, probe *rpc.Probe) *rpc.ProbeResult {
			return &rpc.ProbeResult{InstanceId: probe.GetInstanceId(), Reached: !probe.GetNodeSilent()}
		},
	}
	// The timeout ends any read that a failing test is stuck in.
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		client.Run(ctx)
	}()
	t.Cleanup(func() {
		stop()
		receive(t, stopped)
		server.Stop()
	})
	return f
}

func direct(listener net.Listener) net.Listener { return listener }

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(10 * time.Second):
		t.Fatal("gave up waiting on a channel")
	}
	return value
}

func (f *fixture) wantReport(from stream, want *rpc.Report) {
	f.t.Helper()
	got, err := from.Recv()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		f.t.Fatalf("report (-want +got), with error %v:\n%s", err, diff)
	}
}

// lead accepts the first stream, and grants a slot.
func (f *fixture) lead() stream {
	f.t.Helper()
	leader := receive(f.t, f.streams)
	f.wantReport(leader, &rpc.Report{Router: "router-1", Routes: f.routes.TakeVerdicts(true)})
	if len(f.connected) > 0 {
		f.t.Error("the client was connected before any leader had answered")
	}
	if err := leader.Send(&rpc.Update{Functions: []*rpc.Allotment{{
		FunctionUid: "f", Limit: 1, Grants: []*rpc.Grant{{Instance: &rpc.Instance{Id: "pod"}, Slots: 1}},
	}}}); err != nil {
		f.t.Fatal(err)
	}
	receive(f.t, f.connected)
	f.wantReport(leader, &rpc.Report{Functions: []*rpc.Demand{{FunctionUid: "f"}}})
	return leader
}

func TestClientGetsPastStandbysAndThenSendsOnlyChanges(t *testing.T) {
	t.Parallel()
	f := start(t, 2, direct)
	leader := f.lead()
	f.table.Request("f", false)
	f.wantReport(leader, &rpc.Report{Functions: []*rpc.Demand{{FunctionUid: "f", Active: 1, Peak: 1}}})
	f.routes.pending.Store(&rpc.RouteVerdict{Name: "changed"})
	f.routes.changed <- struct{}{}
	f.wantReport(leader, &rpc.Report{Routes: []*rpc.RouteVerdict{{Name: "changed"}}})
	if err := leader.Send(&rpc.Update{Probes: []*rpc.Probe{{InstanceId: "pod"}}}); err != nil {
		t.Fatal(err)
	}
	f.wantReport(leader, &rpc.Report{Probes: []*rpc.ProbeResult{{InstanceId: "pod", Reached: true}}})
}

func TestNextLeaderIsToldAllThatTheRouterHolds(t *testing.T) {
	t.Parallel()
	f := start(t, 0, direct)
	close(f.lead().end)
	f.wantReport(receive(t, f.streams), &rpc.Report{
		Router: "router-1", Routes: f.routes.TakeVerdicts(true),
		Functions: []*rpc.Demand{{FunctionUid: "f", Holdings: []*rpc.Holding{{InstanceId: "pod", Held: 1}}}},
	})
	err := f.table.Request("cold", false).Wait(t.Context(), time.Now())
	if refusal, ok := errors.AsType[*slots.Refusal](err); !ok || refusal.Reason != api.ReasonPoolctlUnavailable {
		t.Errorf("before the next leader answers, a cold call gets %v", err)
	}
}

func TestStandbyStandsInForALeaderThatIsLost(t *testing.T) {
	t.Parallel()
	f := start(t, 0, direct)
	leader := f.lead()
	f.silences <- &rpc.Silence{Pods: []string{"spare", "pod"}}
	f.wantReport(leader, &rpc.Report{Functions: []*rpc.Demand{{
		FunctionUid: "f", Holdings: []*rpc.Holding{{InstanceId: "pod", Returned: 1, Fault: rpc.Fault_FAULT_UNREACHABLE}},
	}}})
	close(f.silences)
	f.wantReport(receive(t, f.streams), &rpc.Report{Router: "router-1", Routes: f.routes.TakeVerdicts(true)})
}

// A deafListener never answers its first connections. One after another, they would outlast the test's patience.
type deafListener struct {
	net.Listener
	ignored []net.Conn
}

func (l *deafListener) Accept() (net.Conn, error) {
	for len(l.ignored) < 8 {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		l.ignored = append(l.ignored, conn)
	}
	return l.Listener.Accept()
}

func TestClientGetsPastAReplicaThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	start(t, 0, func(listener net.Listener) net.Listener { return &deafListener{Listener: listener} }).lead()
}
