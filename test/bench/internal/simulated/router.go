//go:build linux

package simulated

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/slots"
)

// reportPeriod is how often a router reports the changes that no call waits for.
const reportPeriod = 100 * time.Millisecond

// A Router has a real router's slot table and stream to poolctl, but no HTTP.
type Router struct {
	cluster *Cluster
	table   *slots.Table[instance]
}

type instance struct{ *rpc.Instance }

func (instance) Close() {}

// ConnectRouter connects to a poolctl that leads. If the stream ends, calls time out.
func (c *Cluster) ConnectRouter(poolctl *Poolctl) *Router {
	conn, err := grpc.NewClient("passthrough:///"+poolctl.address, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: principal.Poolctl, RootCAs: c.authority.Roots(),
		Certificates: []tls.Certificate{*c.authority.Issue(principal.Router)},
	})))
	c.must(err)
	c.t.Cleanup(func() { _ = conn.Close() })
	stream, err := rpc.NewSlotsClient(conn).Exchange(c.t.Context())
	c.must(err)
	c.must(stream.Send(&rpc.Report{Router: "router"}))
	update, err := stream.Recv()
	c.must(err)

	r := &Router{c, slots.NewTable(slots.Config[instance]{
		QueueDepth: 1, QueueTimeout: time.Minute, Now: time.Now,
		Open: func(granted *rpc.Instance) instance { return instance{granted} },
	})}
	go func() {
		defer r.table.Disconnect()
		for ; err == nil; update, err = stream.Recv() {
			r.table.Apply(update)
		}
	}()
	go r.report(stream)
	return r
}

func (r *Router) report(stream rpc.Slots_ExchangeClient) {
	for period := time.Tick(reportPeriod); ; {
		select {
		case <-stream.Context().Done():
			return
		case <-r.table.Urgent():
		case <-period:
		}
		if demands := r.table.TakeReport(); len(demands) > 0 && stream.Send(&rpc.Report{Functions: demands}) != nil {
			return
		}
	}
}

// CallEach makes the first call to each function, from so many callers, and
// checks that its slot is on a pod that has loaded that function.
func (r *Router) CallEach(functions *Functions, pool *Pool, callers int) {
	r.cluster.each(len(functions.uids), callers, func(ctx context.Context, i int) error {
		uid := string(functions.uids[i])
		call := r.table.Request(uid, false)
		defer call.Release(rpc.Fault_FAULT_NONE)
		if err := call.Wait(ctx, time.Now()); err != nil {
			return fmt.Errorf("call function %d: %w", i, err)
		}
		granted := call.Backend()
		address, err := netip.ParseAddrPort(granted.GetAddress())
		if err != nil {
			return err
		}
		status, _ := pool.fetchers.at(address.Addr()).status()
		if claim := status.GetClaim(); status.GetState() != rpc.FetcherStatus_SERVING || claim.GetFunctionUid() != uid || claim.GetToken() != granted.GetToken() {
			return fmt.Errorf("function %d has a slot at %s, which does not serve it", i, address)
		}
		return nil
	})
}
