package poolctl

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/elastic"
	"simmer.dev/simmer/poolctl/internal/engine"
	"simmer.dev/simmer/poolctl/internal/inflight"
	"simmer.dev/simmer/poolctl/internal/routers"
	"simmer.dev/simmer/poolctl/internal/status"
)

// stuck is a cache and an Event recorder whose calls return only when ctx ends.
type stuck struct {
	client.Client
	ctx context.Context
}

func (s stuck) wait() error {
	<-s.ctx.Done()
	return s.ctx.Err()
}

func (s stuck) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return s.wait()
}

func (s stuck) List(context.Context, client.ObjectList, ...client.ListOption) error { return s.wait() }

func (s stuck) Eventf(_, _ runtime.Object, _, _, _, _ string, _ ...any) { _ = s.wait() }

// instantFetchers load whatever they are claimed for at once.
type instantFetchers struct {
	fetcherClient
	engine *engine.Engine
}

func (f instantFetchers) Claim(_ context.Context, pod types.UID, request *rpc.ClaimRequest) error {
	f.engine.Change(func(c *core.Core) {
		c.FetcherReported(pod, &rpc.FetcherStatus{State: rpc.FetcherStatus_SERVING, Claim: request.GetClaim()})
	})
	return nil
}

// A routerStream is poolctl's end of a router's stream.
type routerStream struct {
	rpc.Slots_ExchangeServer
	ctx     context.Context
	reports chan *rpc.Report
	// granted gets the UID of each function for which slots are granted.
	granted chan string
}

func (s routerStream) Context() context.Context { return s.ctx }

func (s routerStream) Recv() (*rpc.Report, error) {
	select {
	case report := <-s.reports:
		return report, nil
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
}

func (s routerStream) Send(update *rpc.Update) error {
	for _, allotment := range update.GetFunctions() {
		if len(allotment.GetGrants()) > 0 {
			s.granted <- allotment.GetFunctionUid()
		}
	}
	return nil
}

// addLazyFunction adds a function, and a spare pod for it.
func addLazyFunction(c *core.Core, name string) {
	minute := &metav1.Duration{Duration: time.Minute}
	c.SetFunction(types.UID(name), core.Function{
		Name: types.NamespacedName{Namespace: "team", Name: name}, Lazy: true, MaxInstances: 1, IdleTimeout: time.Hour,
		Latest: core.Revision{Name: "r1", Spec: &v1alpha1.FunctionSpec{
			Environment: "python", Timeout: minute, LoadTimeout: minute, Source: v1alpha1.Source{Files: map[string]string{"main.py": ""}},
		}},
	})
	pod := core.Pod{UID: types.UID("pod-" + name), Pool: core.PoolKey{Namespace: "team", Environment: "python"}, Reachable: true, Ready: true}
	c.SetPod(pod)
	c.FetcherReported(pod.UID, &rpc.FetcherStatus{State: rpc.FetcherStatus_SPARE})
}

func TestColdStartsGoOnWhileLogEventsAndCacheBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		blocked := stuck{ctx: ctx}
		ctx = log.IntoContext(ctx, funcr.New(func(_, _ string) { _ = blocked.wait() }, funcr.Options{}))
		e, leading := engine.New(), make(chan struct{})
		close(leading)
		l := &leader{
			client: blocked, engine: e, fetchers: instantFetchers{engine: e}, relabels: inflight.NewLimiter(writeMaxHold),
			routers:   &routers.Server{Engine: e, Leading: leading, Routes: &status.Routes{Client: blocked, Events: blocked}},
			functions: &status.Functions{Client: blocked, Events: blocked},
			scaler:    &elastic.Scaler{Client: blocked, Events: blocked},
		}
		e.Start(func(action core.Action) { l.perform(ctx, action) })
		stream := routerStream{ctx: ctx, reports: make(chan *rpc.Report, 1), granted: make(chan string, 1)}
		var exchange sync.WaitGroup
		exchange.Go(func() { _ = l.routers.Exchange(stream) })
		defer e.Stop()
		defer exchange.Wait()
		defer cancel()

		// By the second, the first one's Event, log line and relabel are all stuck.
		for _, name := range []string{"first", "second"} {
			e.Change(func(c *core.Core) { addLazyFunction(c, name) })
			stream.reports <- &rpc.Report{Router: "router", Functions: []*rpc.Demand{{FunctionUid: name, Active: 1, Waiting: 1}}}
			began := time.Now()
			select {
			case got := <-stream.granted:
				if waited := time.Since(began); got != name || waited > 0 {
					t.Fatalf("got slots for %s after %s, want them for %s at once", got, waited, name)
				}
			case <-time.After(time.Minute):
				t.Fatalf("got no slots for %s", name)
			}
			time.Sleep(time.Second)
		}
	})
}
