//go:build e2e && soak

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakKRMRunnersShareThePodsThatLoadAdds(t *testing.T) {
	p := installPorch(t)
	script := pushKRMScript(t, p.system)
	p.reconfigure(2, "--warm="+script, "--concurrency=1", "--max-parallel-pods-per-function=2", "--queue-depth=1",
		"--pod-ttl=1s", "--timeout=5m", "--queue-timeout=5m")
	runners := p.runners()
	busy, idle := runners[0], runners[1]
	echo := krmRequest{Image: script, Input: []byte("echo\nkind: ResourceList\nitems: []\n")}

	t.Log("Two runners keep one warm pod, before any call.")
	p.onlyPod("script", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })

	t.Log("Calls that wait add pods up to the limit, and then fill the queue.")
	var calls sync.WaitGroup
	defer calls.Wait()
	held, leave := context.WithCancel(t.Context())
	defer leave()
	for _, want := range []struct{ running, waiting int }{{1, 0}, {2, 0}, {2, 1}} {
		calls.Go(func() {
			if response, err := runnerAt(busy).callOnce(held, krmRequest{Image: script, Input: []byte("hang\n")}); held.Err() == nil {
				t.Errorf("a call that hangs ended with %+v and %v", response, err)
			}
		})
		p.awaitCalls(busy, want.running, want.waiting)
	}
	runnerAt(busy).fails(t, echo, codes.ResourceExhausted, "already wait", "all of its pods are busy")

	t.Log("The other runner uses those pods, and spares the one that it does not need.")
	grown := p.pods("script")
	runnerAt(idle).succeeds(t, echo)
	p.functions.Eventually("both pods outlast the time for which they were first held", func() error {
		pods := p.pods("script")
		if !slices.EqualFunc(pods, grown, func(a, b corev1.Pod) bool { return a.UID == b.UID && a.DeletionTimestamp == nil }) || len(pods) != 2 {
			t.Fatalf("the function had %d pods, and now has others: %v", len(grown), pods)
		}
		for i, pod := range pods {
			// A hold lasts 6 s.
			if p.heldUntil(pod) < p.heldUntil(grown[i])+8 {
				return fmt.Errorf("%s has not", pod.Name)
			}
		}
		return nil
	})

	t.Log("Once the callers have left, even from the queue, only the warm pod stays.")
	leave()
	p.awaitCalls(busy, 0, 0)
	warm := p.onlyPod("script", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })

	t.Log("It outlives a runner.")
	p.system.Delete(&busy)
	runnerAt(idle).succeeds(t, echo)
	p.onlyPod("script", func(pod *corev1.Pod) bool { return pod.UID == warm.UID })
}

func TestSoakKRMCallThatUsesUpTheMemoryIsNotRunAgain(t *testing.T) {
	p := installPorch(t)
	script := pushKRMScript(t, p.system)
	// A Guaranteed pod's processes are the kernel's last choice, so one that volunteers is killed first.
	const limits = "resources: {limits: {cpu: 1, memory: 128Mi}}\n      "
	p.editTemplate("template", "command: [cp", limits+"command: [cp")
	p.editTemplate("template", "image: placeholder", limits+"image: placeholder")
	p.reconfigure(1, "--timeout=5m", "--queue-timeout=5m")
	runner := runnerAt(p.runners()[0])

	var largeRuns, smallRuns atomic.Int32
	server := p.system.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			largeRuns.Add(1)
		} else if smallRuns.Add(1) == 1 {
			<-r.Context().Done()
		}
	}))
	run := func(name, then string) krmRequest {
		return krmRequest{Image: script, Input: fmt.Appendf(nil, "run\nwget -qO- %s/%s; %s", server, name, then)}
	}
	const grow = `held=$(head -c 536870912 /dev/zero | tr '\0' x)`

	t.Log("The call fails with the cause, whether the kernel kills it alone or with its container.")
	runner.fails(t, run("large", grow), codes.Internal, "out of memory")

	t.Log("With the container goes another call, which runs again.")
	var small sync.WaitGroup
	defer small.Wait()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	small.Go(func() {
		if response, err := runner.call(ctx, run("small", "echo 'kind: ResourceList'")); err != nil || response.Code != codes.OK {
			t.Errorf("the small call got %+v and %v", response, err)
		}
	})
	p.system.Eventually("the small call runs", func() error {
		if smallRuns.Load() == 0 {
			return errors.New("it has not begun")
		}
		return nil
	})
	// Under cgroup v1 the kernel kills one process, so the wrapper is made its choice.
	began := time.Now()
	runner.fails(t, run("large", "echo 1000 >/proc/1/oom_score_adj; "+grow), codes.Internal, "ran out of memory", "limit is 128Mi", "this call held")
	t.Log("The large call had its answer after", time.Since(began))
	small.Wait()
	if large, small := largeRuns.Load(), smallRuns.Load(); large != 2 || small != 2 {
		t.Errorf("the two large calls ran %d times and the small one %d times, want 2 and 2", large, small)
	}
}

func (p porch) awaitCalls(runner corev1.Pod, running, waiting int) {
	p.t.Helper()
	p.system.Eventually(fmt.Sprintf("%d calls run and %d wait", running, waiting), func() error {
		metrics, err := harness.At(&runner, 9464).Do(p.system.Context(), harness.Request{Path: "/metrics"})
		if err != nil {
			return err
		}
		for gauge, want := range map[string]int{"simmer_krm_calls_running": running, "simmer_krm_calls_waiting": waiting} {
			if !strings.Contains(metrics.Body, fmt.Sprintf("\n%s %d\n", gauge, want)) {
				return fmt.Errorf("%s is not %d", gauge, want)
			}
		}
		return nil
	})
}

func (p porch) heldUntil(pod corev1.Pod) int {
	seconds, err := strconv.Atoi(pod.Annotations["fn.kpt.dev/reclaim-after"])
	p.functions.Must(err)
	return seconds
}
