// Package routers serves the streams on which routers report demand and get slots.
package routers

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/engine"
)

const (
	// A router that falls this many updates behind is cut off, and starts afresh.
	backlogLimit = 4096
	// A first report lists every route.
	maxReportBytes = 64 << 20
)

// Routes collects what the connected routers make of Routes. Its methods are
// called one at a time.
type Routes interface {
	Reported(router string, verdicts []*rpc.RouteVerdict)
	Forget(router string)
}

// Nodes tells a standby whether the leader's node may be lost.
type Nodes interface {
	SilentBesidePoolctl() (pods []string, next <-chan struct{})
}

// A Server serves routers, as a standby and then as the leader. It is a manager.Runnable.
type Server struct {
	rpc.UnimplementedSlotsServer

	Address string
	TLS     *tls.Config
	Engine  *engine.Engine
	Routes  Routes
	// Credentials is served on the same connections.
	Credentials rpc.CredentialsServer
	Nodes       Nodes
	// Leading is closed when the engine is ready for routers.
	Leading <-chan struct{}

	// routesMu is held for calls of Routes, which take long and must not delay cold
	// starts. It is taken before the engine's lock.
	routesMu sync.Mutex
	// streams holds each router's current *stream, by name. It changes only with both routesMu
	// and the engine locked, so that neither Routes nor the core takes one stream for another.
	streams sync.Map
}

type stream struct {
	updates chan *rpc.Update
	end     context.CancelCauseFunc
	// overflowed is true once an update has been dropped. Nothing may follow that one.
	overflowed atomic.Bool
}

// Start serves until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	listener, err := net.Listen("tcp", s.Address)
	if err != nil {
		return fmt.Errorf("listen for routers: %w", err)
	}
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(s.TLS)),
		grpc.MaxRecvMsgSize(maxReportBytes),
		grpc.StaticStreamWindowSize(rpc.SlotsWindow),
		grpc.StaticConnWindowSize(rpc.SlotsWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * time.Second, Timeout: 3 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	rpc.RegisterSlotsServer(server, s)
	rpc.RegisterCredentialsServer(server, s.Credentials)
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); err != nil && ctx.Err() == nil {
		return fmt.Errorf("serve routers: %w", err)
	}
	return nil
}

// NeedLeaderElection is false: a standby answers, so that a router tries another at once.
func (*Server) NeedLeaderElection() bool { return false }

func (s *Server) leads() bool {
	select {
	case <-s.Leading:
		return true
	default:
		return false
	}
}

// WatchSilence implements rpc.SlotsServer.
func (s *Server) WatchSilence(_ *rpc.WatchSilenceRequest, conn rpc.Slots_WatchSilenceServer) error {
	if s.leads() {
		return status.Error(codes.Unavailable, "this poolctl is not a standby")
	}
	for {
		pods, next := s.Nodes.SilentBesidePoolctl()
		if len(pods) > 0 {
			if err := conn.Send(&rpc.Silence{Pods: pods}); err != nil {
				return err
			}
		}
		select {
		case <-next:
		case <-s.Leading:
			return nil
		case <-conn.Context().Done():
			return conn.Context().Err()
		}
	}
}

// current returns nil for a router that has no stream.
func (s *Server) current(router string) *stream {
	value, _ := s.streams.Load(router)
	current, _ := value.(*stream)
	return current
}

// Send queues an update for a router. It does not block.
func (s *Server) Send(router string, update *rpc.Update) {
	current := s.current(router)
	if current == nil || current.overflowed.Load() {
		return
	}
	select {
	case current.updates <- update:
	default:
		current.overflowed.Store(true)
		current.end(status.Error(codes.ResourceExhausted, "the router does not keep up with its updates"))
	}
}

// Exchange implements rpc.SlotsServer.
func (s *Server) Exchange(conn rpc.Slots_ExchangeServer) error {
	if !s.leads() {
		return status.Error(codes.Unavailable, "this poolctl is not the leader")
	}
	first, err := conn.Recv()
	if err != nil {
		return err
	}
	name := first.GetRouter()
	ctx, end := context.WithCancelCause(conn.Context())
	defer end(nil)
	this := &stream{updates: make(chan *rpc.Update, backlogLimit), end: end}
	s.connect(name, this, first)
	// Not deferred: conn.Send blocks for as long as a router does not read.
	context.AfterFunc(ctx, func() { s.disconnect(name, this) })
	go logStream(ctx, name)

	go func() {
		for {
			report, err := conn.Recv()
			if err != nil {
				end(err)
				return
			}
			s.report(name, this, report)
		}
	}()
	for {
		select {
		case update := <-this.updates:
			if err := conn.Send(update); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// logStream runs apart from the stream, whose grants must not wait for the log.
func logStream(ctx context.Context, router string) {
	logger := log.FromContext(ctx).WithValues("router", router)
	logger.Info("A router has connected")
	<-ctx.Done()
	logger.Info("A router has gone", "cause", context.Cause(ctx).Error())
}

func (s *Server) connect(router string, this *stream, first *rpc.Report) {
	s.routesMu.Lock()
	defer s.routesMu.Unlock()
	old := s.current(router)
	s.Engine.Change(func(c *core.Core) {
		s.streams.Store(router, this)
		c.RouterConnected(router, first.GetFunctions())
	})
	if old != nil {
		old.end(status.Error(codes.Aborted, "the router has opened another stream"))
		s.Routes.Forget(router)
	}
	s.Routes.Reported(router, first.GetRoutes())
}

func (s *Server) report(router string, this *stream, report *rpc.Report) {
	s.Engine.Change(func(c *core.Core) {
		if s.current(router) == this {
			c.RouterReported(router, report.GetFunctions())
			for _, result := range report.GetProbes() {
				c.RouterProbed(router, result)
			}
		}
	})
	if len(report.GetRoutes()) == 0 {
		return
	}
	s.routesMu.Lock()
	defer s.routesMu.Unlock()
	if s.current(router) == this {
		s.Routes.Reported(router, report.GetRoutes())
	}
}

func (s *Server) disconnect(router string, this *stream) {
	s.routesMu.Lock()
	defer s.routesMu.Unlock()
	if s.current(router) != this {
		return
	}
	s.Engine.Change(func(c *core.Core) {
		s.streams.Delete(router)
		c.RouterDisconnected(router)
	})
	s.Routes.Forget(router)
}
