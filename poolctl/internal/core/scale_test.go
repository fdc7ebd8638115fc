package core

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/internal/rpc"
)

// A new leader hears 5,000 spare pods of one pool, and hands them all out.
func BenchmarkLargePool(b *testing.B) {
	const pods = 5000
	for _, functions := range []int{1, 10_000} {
		b.Run(fmt.Sprintf("functions=%d", functions), func(b *testing.B) {
			var longest time.Duration
			for b.Loop() {
				w := newWorld(b, 0, 0, true)
				facts := w.addFunction(instances(max(pods/functions, 1), pods)).Function
				facts.Recorded.Good = &facts.Latest
				c := New(func() time.Time { return w.now }, func() string { return w.name("token") })
				c.SetPool(testPool, w.pool)
				for i := range functions {
					c.SetFunction(types.UID(fmt.Sprint(i)), facts)
				}
				for i := range pods {
					c.SetPod(Pod{UID: types.UID(fmt.Sprint(i)), Pool: testPool, Reachable: true, Ready: true})
				}
				for i := range pods {
					c.FetcherReported(types.UID(fmt.Sprint(i)), &rpc.FetcherStatus{State: rpc.FetcherStatus_SPARE})
					start := time.Now()
					c.Plan()
					longest = max(longest, time.Since(start))
				}
				if claimed := c.PoolUsage()[testPool].Claimed; claimed != pods {
					b.Fatalf("%d pods were claimed, want %d", claimed, pods)
				}
			}
			b.ReportMetric(float64(longest.Milliseconds()), "ms/longest-plan")
		})
	}
}

// Each pod of a full pool goes to the first call of another function, beside 10,000 functions that nobody calls.
func BenchmarkColdStarts(b *testing.B) {
	const idle = 10_000
	for _, pods := range []int{500, 5000} {
		b.Run(fmt.Sprintf("pods=%d", pods), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				w := newWorld(b, 0, 0, true)
				facts := w.addFunction().Function
				c := New(func() time.Time { return w.now }, func() string { return w.name("token") })
				c.SetPool(testPool, w.pool)
				for i := range pods + idle {
					c.SetFunction(types.UID(fmt.Sprint(i)), facts)
				}
				for i := range pods {
					c.SetPod(Pod{UID: types.UID(fmt.Sprint(i)), Pool: testPool, Reachable: true, Ready: true})
					c.FetcherReported(types.UID(fmt.Sprint(i)), &rpc.FetcherStatus{State: rpc.FetcherStatus_SPARE})
				}
				c.RouterConnected("router", nil)
				c.Plan()
				b.StartTimer()
				for i := range pods {
					w.now = w.now.Add(time.Millisecond)
					coldStart(b, c, fmt.Sprint(i))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*pods), "µs/start")
		})
	}
}

func coldStart(b *testing.B, c *Core, function string) {
	c.RouterReported("router", []*rpc.Demand{{FunctionUid: function, Active: 1, Waiting: 1}})
	actions, _ := c.Plan()
	for _, action := range actions {
		if claim, ok := action.(Claim); ok {
			c.FetcherReported(claim.Pod.UID, &rpc.FetcherStatus{State: rpc.FetcherStatus_SERVING, Claim: claim.Claim})
			c.Plan()
			c.RouterReported("router", []*rpc.Demand{{FunctionUid: function}})
			c.Plan()
			return
		}
	}
	b.Fatalf("no pod was claimed for function %s", function)
}
