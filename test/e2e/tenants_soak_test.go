//go:build e2e && soak

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// Each is ten times what a busy tenant has, or more. Together they write about 3 GiB to etcd.
const (
	floodSmallFunctions = 1000
	floodLargeFunctions = 420 // with 500 KiB of code
	floodRevised        = 95  // of those, with ten revisions
	floodHeavyFunctions = 60  // with 1 MB of variables, of which 48 MiB fit
	floodSecrets        = 80  // of 1 MB, of which 64 MiB fit
	floodRoutes         = 2000
	floodTriggers       = 1000
	floodAsyncCalls     = 3000
	floodConnections    = 15_000

	floodPatience = 4 * time.Minute
)

var floodComponents = []harness.Component{harness.Webhook, harness.Poolctl, harness.Router, harness.Store, harness.Builder, harness.Triggers}

func TestSoakOneTenantAtTenTimesTheSizeStopsNoOther(t *testing.T) {
	quiet, f := harness.New(t), flood{harness.New(t), t, time.Now()}
	quiet.Pool("pool", harness.Python, 2)
	f.Pool("pool", harness.Python, 1)
	ledger := quiet.NewLedger()
	routed(quiet, "warm", ledger.Code("warm", "v1", ""))
	routed(quiet, "cold", ledger.Code("cold", "v1", ""), func(fn *v1alpha1.Function) { fn.Spec.Scaling.SingleUse = true })
	original := f.systemPods()
	load := quiet.StartLoad(ledger, []harness.Endpoint{quiet.Service()}, "warm")
	finishColdStarts := repeatColdStarts(t, quiet)

	f.functions()
	f.routes()
	f.triggers()
	f.secrets()
	f.asyncCalls()
	f.excess()
	f.idleConnections()
	f.expectUnharmed(original)

	f.restart(original)
	// Its name comes first, so its code has had to make room for that of the others.
	f.Route("large-0")
	if got := f.Get(f.Path("large-0")); got != "large-0 v10" {
		t.Errorf("a large function answered %q after the restart, want its tenth revision", got)
	}
	f.makeRoom()
	routed(quiet, "late", ledger.Code("late", "v1", ""))
	quiet.Get(quiet.Path("late"))
	f.expectUnharmed(f.systemPods())

	finishColdStarts()
	load.Finish(nil)
	t.Logf("the quiet tenant made %d warm calls", len(load.Outcomes()))
}

// repeatColdStarts calls the function cold, which takes a new pod for each call.
func repeatColdStarts(t *testing.T, h *harness.Harness) (finish func()) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.LongestLoad)
	var caller sync.WaitGroup
	var took []time.Duration
	service := h.Service()
	caller.Go(func() {
		for pace := time.Tick(5 * time.Second); ctx.Err() == nil; <-pace {
			response, err := service.Do(h.Context(), harness.Request{Path: h.Path("cold")})
			if err != nil || response.Status != http.StatusOK {
				t.Errorf("a cold start of the quiet tenant got %s, %v", response, err)
			}
			took = append(took, response.Took)
		}
	})
	t.Cleanup(func() { cancel(); caller.Wait() })
	return func() {
		cancel()
		caller.Wait()
		slices.Sort(took)
		t.Logf("the quiet tenant had %d cold starts: median %s, slowest %s", len(took), took[len(took)/2], took[len(took)-1])
	}
}

// A flood is the tenant that asks for too much.
type flood struct {
	*harness.Harness
	t       *testing.T
	started time.Time
}

func (f flood) each(what string, count int, do func(i int) error) {
	f.t.Helper()
	group, ctx := errgroup.WithContext(f.t.Context())
	group.SetLimit(4)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	f.Must(group.Wait())
	f.t.Logf("%3.0f s: %d %s", time.Since(f.started).Seconds(), count, what)
}

func (f flood) create(what string, count int, object func(i int) client.Object) {
	f.t.Helper()
	f.each(what, count, func(i int) error { return f.Client.Create(f.Context(), object(i)) })
}

func paddedCode(answer string, bytes int) harness.Files {
	return harness.Files{"main.py": fmt.Sprintf("def main():\n    return %q\n#%s\n", answer, strings.Repeat("x", bytes))}
}

// functions gives most of them a pool that does not exist, so that their status is written once.
func (f flood) functions() {
	revised := func(i, version int) *v1alpha1.Function {
		name := fmt.Sprint("large-", i)
		return f.NewFunction(name, "pool", paddedCode(fmt.Sprint(name, " v", version), 500<<10))
	}
	for version := 1; version <= 10; version++ {
		f.each(fmt.Sprint("functions at revision ", version), floodRevised, func(i int) error {
			if version == 1 {
				return f.Client.Create(f.Context(), revised(i, version))
			}
			patch := client.MergeFrom(revised(i, version-1))
			return f.Client.Patch(f.Context(), revised(i, version), patch)
		})
		for i := range floodRevised {
			f.AwaitReason(revised(i, version), api.ReasonReady)
		}
	}
	stored := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ControllerRevisionList"}}
	f.Must(f.Client.List(f.Context(), &stored, client.InNamespace(f.Namespace)))
	if got := len(stored.Items); got != 10*floodRevised {
		f.t.Errorf("%d revisions are stored, want ten of each function", got)
	}
	f.create("large functions", floodLargeFunctions-floodRevised, func(i int) client.Object {
		name := fmt.Sprint("large-", floodRevised+i)
		return f.NewFunction(name, "absent", paddedCode(name, 500<<10))
	})
	f.create("small functions", floodSmallFunctions, func(i int) client.Object {
		return f.NewFunction(fmt.Sprint("small-", i), "absent", paddedCode("small", 1<<10))
	})
}

func (f flood) routes() {
	f.create("routes", floodRoutes, func(i int) client.Object {
		return f.NewRoute("small-0", func(r *v1alpha1.Route) {
			r.Name, r.Spec.Path = fmt.Sprint("route-", i), f.Path(strconv.Itoa(i))+`/{name:[\p{L}\p{N}_-]{1,255}}`
		})
	})
}

func (f flood) triggers() {
	f.create("triggers", floodTriggers, func(i int) client.Object {
		return &v1alpha1.Trigger{
			ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: fmt.Sprint("trigger-", i)},
			Spec:       v1alpha1.TriggerSpec{Function: "small-0", Schedule: &v1alpha1.ScheduleTrigger{Cron: fmt.Sprintf("%d * * * *", i%60)}},
		}
	})
}

func (f flood) secrets() {
	f.create("Secrets", floodSecrets, func(i int) client.Object {
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: fmt.Sprint("secret-", i)},
			Data:       map[string][]byte{"value": make([]byte, 1e6)},
		}
	})
	f.create("functions that mount them", floodSecrets, func(i int) client.Object {
		return f.NewFunction(fmt.Sprint("secret-", i), "absent", paddedCode("secret", 0), func(fn *v1alpha1.Function) {
			fn.Spec.Secrets = []v1alpha1.Mount{{Name: fn.Name}}
		})
	})
}

func (f flood) heavy(i int) *v1alpha1.Function {
	return f.NewFunction(fmt.Sprintf("with-variables-%02d", i), "absent", paddedCode("heavy", 0), func(fn *v1alpha1.Function) {
		for n := range 10 {
			fn.Spec.Env = append(fn.Spec.Env, v1alpha1.EnvVar{Name: fmt.Sprint("V", n), Value: strings.Repeat("x", 1e5)})
		}
	})
}

// excess passes poolctl's budget with what it cannot leave out of its cache.
func (f flood) excess() {
	f.create("functions with large variables", floodHeavyFunctions, func(i int) client.Object { return f.heavy(i) })
	f.t.Log(f.AwaitReason(f.heavy(floodHeavyFunctions-1), api.ReasonOverBudget).Message)
	f.AwaitReason(f.heavy(0), api.ReasonEnvironmentNotFound)
}

func (f flood) makeRoom() {
	f.each("deletions", floodHeavyFunctions/2, func(i int) error { return f.Client.Delete(f.Context(), f.heavy(i)) })
	f.AwaitReason(f.heavy(floodHeavyFunctions-1), api.ReasonEnvironmentNotFound)
}

func (f flood) asyncCalls() {
	f.Function("stuck", "pool", harness.Files{"main.py": "import time\n\ndef main():\n    time.sleep(50)\n"}, instances(0, 1))
	route := f.Route("stuck", func(r *v1alpha1.Route) { r.Spec.Async = true })
	request := harness.Request{Method: http.MethodPost, Path: route.Spec.Path, Header: http.Header{"Prefer": {"respond-async"}}, Body: strings.Repeat("x", 4<<10)}
	service := f.Service()
	var refused atomic.Int32
	f.each("async calls", floodAsyncCalls, func(int) error {
		response, err := service.Do(f.Context(), request)
		if response.Reason() == api.ReasonBacklogFull {
			refused.Add(1)
		}
		return err
	})
	if refused.Load() == 0 {
		f.t.Errorf("none of %d async calls got %s", floodAsyncCalls, api.ReasonBacklogFull)
	}
}

// idleConnections go to one router, which may close as many as it needs to.
func (f flood) idleConnections() {
	router := string(f.Routers()[0])
	f.each("idle connections", floodConnections, func(int) error {
		conn, err := net.DialTimeout("tcp", router, harness.Patience)
		if err != nil {
			return err
		}
		f.t.Cleanup(func() { conn.Close() })
		if err := conn.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
			return err
		}
		if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: flood\r\n\r\n", f.Path("unrouted")); err != nil {
			return err
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err == nil {
			_, err = io.Copy(io.Discard, response.Body)
		}
		return err
	})
}

func (f flood) systemPods() map[harness.Component][]*corev1.Pod {
	pods := map[harness.Component][]*corev1.Pod{}
	for _, c := range floodComponents {
		pods[c] = f.Replicas(c)
	}
	return pods
}

// restart replaces one replica of each component at a time, so each starts on what is stored.
func (f flood) restart(pods map[harness.Component][]*corev1.Pod) {
	for round := range len(pods[harness.Router]) {
		for _, replicas := range pods {
			if round < len(replicas) {
				f.Delete(replicas[round])
			}
		}
		f.Within(floodPatience, "the replicas have been replaced", func() error {
			for c, replicas := range pods {
				if ready := len(f.Replicas(c)); ready < len(replicas) {
					return fmt.Errorf("%s has %d of %d", c, ready, len(replicas))
				}
			}
			return nil
		})
		f.t.Logf("%3.0f s: round %d of restarts", time.Since(f.started).Seconds(), round+1)
	}
}

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// expectUnharmed requires that no container has restarted since pods were read, or
// needs half of its memory. Go may use more than it needs, up to the limit that it is told.
func (f flood) expectUnharmed(pods map[harness.Component][]*corev1.Pod) {
	for _, c := range floodComponents {
		for _, before := range pods[c] {
			pod := before.DeepCopy()
			f.Must(f.Refresh(pod))
			now, known := pod.Status.ContainerStatuses[0], before.Status.ContainerStatuses[0].RestartCount
			if pod.CreationTimestamp.After(f.started) {
				known = 0
			}
			if now.RestartCount > known {
				f.t.Errorf("%s has restarted: %+v", pod.Name, now.LastTerminationState.Terminated)
				continue
			}
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.PID(pod, string(c))))
			f.Must(err)
			peak, err := strconv.ParseFloat(string(peakResident.FindSubmatch(status)[1]), 64)
			f.Must(err)
			const mib = 1 << 20
			limit, told := pod.Spec.Containers[0].Resources.Limits.Memory().AsApproximateFloat64(), f.Metric(pod, "go_gc_gomemlimit_bytes")
			live := f.Metric(pod, "go_gc_heap_live_bytes")
			f.t.Logf("%-36s peak %4.0f of %4.0f MiB, live heap %4.0f MiB", pod.Name, peak/1024, limit/mib, live/mib)
			if live > limit/2 {
				f.t.Errorf("%s needs over half of its memory", pod.Name)
			}
			if told < limit/2 || told >= limit {
				f.t.Errorf("the Go runtime of %s has a limit of %.0f MiB, want a little under its container's", pod.Name, told/mib)
			}
		}
	}
}
