// Package exchange keeps a router's streams to the leading poolctl.
package exchange

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/hedge"
	"simmer.dev/simmer/internal/x/pause"
)

const (
	// reportPeriod is how often changes that no call waits for are reported.
	reportPeriod = 100 * time.Millisecond
	// reportGap lets changes gather under load. A lone change is not delayed.
	reportGap = time.Millisecond

	// The Service leads to any replica, so finding the leader takes a few tries.
	retryDelay = 100 * time.Millisecond

	openTimeout    = 2 * time.Second
	logPeriod      = 10 * time.Second
	maxUpdateBytes = 64 << 20
)

// Slots is the router's half of the protocol.
type Slots interface {
	TakeSnapshot() []*rpc.Demand
	TakeReport() []*rpc.Demand
	Urgent() <-chan struct{}
	Apply(*rpc.Update)
	Disconnect()
}

// Routes says what the router makes of Routes.
type Routes interface {
	TakeVerdicts(all bool) []*rpc.RouteVerdict
	Changed() <-chan struct{}
}

// A Client carries reports and updates.
type Client struct {
	// Name is the name of the router's pod.
	Name        string
	Address     string
	TLS         *tls.Config
	Slots       Slots
	Routes      Routes
	Credentials Credentials
	// Probe may take a while. It returns nil if it could not try.
	Probe func(context.Context, *rpc.Probe) *rpc.ProbeResult
	// Connected is called each time that the leader has been found.
	Connected func()
}

// Run keeps a stream open until ctx ends.
func (c *Client) Run(ctx context.Context) {
	logged := time.Now()
	for ctx.Err() == nil {
		err := c.runStreams(ctx)
		c.Slots.Disconnect()
		if time.Since(logged) > logPeriod && ctx.Err() == nil {
			logged = time.Now()
			log.FromContext(ctx).Info("No stream to poolctl; serving on the slots already held", "cause", err.Error())
		}
		pause.For(ctx, retryDelay/2+rand.N(retryDelay))
	}
}

// A connection leads to a replica that has answered.
type connection struct {
	*grpc.ClientConn
	secrets rpc.Credentials_FollowClient
}

// open gives up when opening ends. The stream that it opens lasts until ctx does.
func (c *Client) open(ctx, opening context.Context) (connection, error) {
	conn, err := grpc.NewClient("passthrough:///"+c.Address,
		grpc.WithTransportCredentials(credentials.NewTLS(c.TLS)),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(rpc.SlotsWindow),
		grpc.WithStaticConnWindowSize(rpc.SlotsWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxUpdateBytes)),
	)
	if err != nil {
		return connection{}, err
	}
	keep := context.AfterFunc(opening, func() { conn.Close() })
	secrets, err := rpc.NewCredentialsClient(conn).Follow(ctx, &rpc.FollowCredentials{})
	if !keep() {
		return connection{}, opening.Err()
	}
	if err != nil {
		conn.Close()
		return connection{}, err
	}
	return connection{conn, secrets}, nil
}

func (c *Client) runStreams(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)

	conn, err := hedge.Dial(ctx, openTimeout, func(opening context.Context) (connection, error) { return c.open(ctx, opening) })
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer conn.Close()
	followSecrets, err := c.syncCredentials(conn.secrets)
	if err != nil {
		return err
	}
	stream, err := rpc.NewSlotsClient(conn).Exchange(ctx)
	if err != nil {
		return fmt.Errorf("open a stream: %w", err)
	}
	group.Go(followSecrets)
	first := &rpc.Report{Router: c.Name, Functions: c.Slots.TakeSnapshot(), Routes: c.Routes.TakeVerdicts(true)}
	results := make(chan *rpc.ProbeResult)
	group.Go(func() error {
		c.send(ctx, stream, first, results)
		return nil
	})
	group.Go(func() error { return c.receive(ctx, stream, results) })
	// All must have ended before the next snapshot is taken.
	return group.Wait()
}

func (c *Client) receive(ctx context.Context, stream rpc.Slots_ExchangeClient, results chan<- *rpc.ProbeResult) error {
	for first := true; ; first = false {
		update, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("receive: %w", err)
		}
		c.Slots.Apply(update)
		for _, probe := range update.GetProbes() {
			go c.probe(ctx, probe, results)
		}
		if first {
			log.FromContext(ctx).Info("Connected to poolctl")
			c.Connected()
		}
	}
}

func (c *Client) probe(ctx context.Context, probe *rpc.Probe, results chan<- *rpc.ProbeResult) {
	if result := c.Probe(ctx, probe); result != nil {
		select {
		case results <- result:
		case <-ctx.Done():
		}
	}
}

// send returns when the stream ends. It is receive that learns why.
func (c *Client) send(ctx context.Context, stream rpc.Slots_ExchangeClient, report *rpc.Report, results <-chan *rpc.ProbeResult) {
	period := time.NewTicker(reportPeriod)
	defer period.Stop()
	for {
		if report.GetRouter() != "" || len(report.GetFunctions())+len(report.GetRoutes())+len(report.GetProbes()) > 0 {
			if stream.Send(report) != nil {
				return
			}
			time.Sleep(reportGap)
		}
		var probes []*rpc.ProbeResult
		select {
		case <-ctx.Done():
			return
		case result := <-results:
			probes = append(probes, result)
		case <-c.Slots.Urgent():
		case <-c.Routes.Changed():
		case <-period.C:
		}
		report = &rpc.Report{Functions: c.Slots.TakeReport(), Routes: c.Routes.TakeVerdicts(false), Probes: probes}
	}
}
