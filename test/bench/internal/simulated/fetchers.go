//go:build linux

package simulated

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/principal"
)

const (
	fetcherPort = 7841
	runtimePort = 8888
	// loadTime stands for the runtime's import of a small function.
	loadTime = 5 * time.Millisecond
)

// fetchers serves the Fetcher service of all pods, and tells them apart by the address that was dialled.
type fetchers struct {
	rpc.UnimplementedFetcherServer
	server *grpc.Server
	byIP   sync.Map // of netip.Addr to *fetcher

	// dialled counts connections, and trusted the pods whose token poolctl has accepted.
	dialled, trusted atomic.Int64
}

type fetcher struct {
	token   string
	trusted sync.Once

	mu      sync.Mutex
	state   rpc.FetcherStatus_State
	claim   *rpc.Claim
	changed chan struct{}
}

// newFetchers admits only poolctl's certificate, as a real fetcher does.
func (c *Cluster) newFetchers() *fetchers {
	certificate := c.authority.Issue(api.FetcherName)
	s := &fetchers{}
	s.server = grpc.NewServer(
		grpc.Creds(credentials.NewTLS(&tls.Config{
			MinVersion: tls.VersionTLS13,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				s.dialled.Add(1)
				return certificate, nil
			},
			ClientAuth:             tls.RequireAndVerifyClientCert,
			ClientCAs:              c.authority.Roots(),
			SessionTicketsDisabled: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				return state.PeerCertificates[0].VerifyHostname(principal.Poolctl)
			},
		})),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		// Thousands share this process, and its garbage collector shares the cores with poolctl.
		grpc.ReadBufferSize(0), grpc.WriteBufferSize(4<<10), grpc.StaticStreamWindowSize(4<<20), grpc.StaticConnWindowSize(4<<20),
	)
	rpc.RegisterFetcherServer(s.server, s)
	c.t.Cleanup(s.server.Stop)
	return s
}

// add starts a spare pod's fetcher.
func (s *fetchers) add(ip netip.Addr, token string) error {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(ip, fetcherPort).String())
	if err != nil {
		return err
	}
	s.byIP.Store(ip, &fetcher{token: token, state: rpc.FetcherStatus_SPARE, changed: make(chan struct{})})
	// If serving fails, poolctl never connects, and the wait for that says so.
	go func() { _ = s.server.Serve(listener) }()
	return nil
}

func (s *fetchers) at(ip netip.Addr) *fetcher {
	found, _ := s.byIP.Load(ip.Unmap())
	return found.(*fetcher)
}

func (s *fetchers) called(ctx context.Context) *fetcher {
	caller, _ := peer.FromContext(ctx)
	return s.at(caller.LocalAddr.(*net.TCPAddr).AddrPort().Addr())
}

func (s *fetchers) Watch(_ *rpc.WatchRequest, stream grpc.ServerStreamingServer[rpc.FetcherStatus]) error {
	f := s.called(stream.Context())
	for token := f.token; ; token = "" {
		current, changed := f.status()
		current.IdentityToken = token
		if err := stream.Send(current); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

// Trust is the first call after poolctl has had the token reviewed.
func (s *fetchers) Trust(ctx context.Context, _ *rpc.TrustRequest) (*rpc.TrustResponse, error) {
	s.called(ctx).trusted.Do(func() { s.trusted.Add(1) })
	return &rpc.TrustResponse{}, nil
}

func (s *fetchers) Claim(ctx context.Context, request *rpc.ClaimRequest) (*rpc.ClaimResponse, error) {
	f := s.called(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.claim == nil {
		f.claim = request.GetClaim()
		f.enter(rpc.FetcherStatus_LOADING)
		time.AfterFunc(loadTime, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.enter(rpc.FetcherStatus_SERVING)
		})
	} else if f.claim.GetToken() != request.GetClaim().GetToken() {
		return nil, status.Error(codes.AlreadyExists, "the pod has another claim")
	}
	return &rpc.ClaimResponse{}, nil
}

// enter is called with f locked.
func (f *fetcher) enter(state rpc.FetcherStatus_State) {
	close(f.changed)
	f.state, f.changed = state, make(chan struct{})
}

func (f *fetcher) status() (*rpc.FetcherStatus, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &rpc.FetcherStatus{
		State: f.state, Claim: f.claim,
		Runtime: &rpc.Runtime{Container: runtimeContainer, Port: runtimePort, Loader: true},
	}, f.changed
}
