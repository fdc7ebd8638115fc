//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestUpdatesUnderLoadFailNoCall(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Python, 3)
	ledger := h.NewLedger()
	function := routed(h, "app", ledger.Code("app", "v1", ""), concurrency(2), instances(0, 2))
	load := h.StartLoad(ledger, h.Routers(), "app")
	load.AwaitFlow("app")
	// expectOnly checks the calls that begin from now until some have been answered.
	expectOnly := func(version string) {
		t.Helper()
		since := time.Now()
		load.AwaitFlow("app")
		for _, call := range load.Outcomes() {
			if call.Started.After(since) && call.Version() != version {
				t.Fatalf("%s was answered by %s, want %s", call.ID, call.Version(), version)
			}
		}
	}

	long := h.Begin(h.Service(), harness.Request{Path: h.Path("app") + "?sleep=4&id=long"})
	h.AwaitRun(ledger, "long")
	h.Update(function, func() { function.Spec.Source.Files = ledger.Code("app", "v2", "time.sleep(1)") })
	h.AwaitReason(function, api.ReasonReady)
	expectOnly("v2")
	if response := long(); response.Body != "app v1 " {
		t.Errorf("the call that was running on v1 got %s", response)
	}

	good := function.Status.Revision
	h.Update(function, func() { function.Spec.Source.Files = ledger.Code("app", "v3", "import missing_module") })
	ready := h.AwaitReason(function, api.ReasonModuleNotFound)
	if function.Status.Revision != good || !strings.Contains(ready.Message, good+" keeps serving") {
		t.Errorf("status names %s and says %q; want %s to keep serving", function.Status.Revision, ready.Message, good)
	}
	expectOnly("v2")

	h.Simmer("function", "rollback", "app", "--to", "1")
	expectOnly("v1")
	load.Finish(nil)
}

func TestPoolRolloutReachesEveryInstance(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	pool := h.Pool("pool", harness.Python, 2, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(2))
	})
	ledger := h.NewLedger()
	routed(h, "busy", ledger.Code("busy", "v1", ""))
	routed(h, "endless", harness.Files{"main.py": "import time\ndef main():\n    while True:\n        yield '.'\n        time.sleep(0.1)\n"},
		timeout(2*time.Second))
	// Its pods come and go throughout, so claims meet the ReplicaSets' deletions.
	routed(h, "churn", ledger.Code("churn", "v1", ""), func(f *v1alpha1.Function) { f.Spec.Scaling.SingleUse = true })
	stream, err := harness.HTTP.Get(h.Service().URL(h.Path("endless")))
	h.Must(err)
	defer stream.Body.Close()
	load := h.StartLoad(ledger, h.Routers(), "busy")
	load.AwaitFlow("busy")
	churn := h.StartLoad(ledger, h.Routers()[:1], "churn")

	h.Update(pool, func() { pool.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PATCHED", Value: "yes"}} })
	// The stream gets the function's timeout and then the pod's grace period.
	if _, err := io.Copy(io.Discard, stream.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the endless stream ended with %v, want it cut", err)
	}
	// Its callers outrun the pool, which is no fault of the rollout's.
	churn.Finish(func(call harness.Outcome) bool { return call.Reason() == api.ReasonPoolEmpty })
	h.Eventually("no pod of the old template is left", func() error {
		for _, pod := range h.Pods(nil) {
			if len(pod.Spec.Containers[0].Env) == 0 || pod.Spec.Containers[0].Env[0].Name != "PATCHED" {
				return fmt.Errorf("%s is", pod.Name)
			}
		}
		return nil
	})

	instance := h.AwaitInstances("busy", 1)[0]
	h.Kubectl("scale", "deployment/pool", "--replicas=0")
	h.AwaitRollout(pool)
	load.AwaitFlow("busy")
	load.Finish(nil)
	if after := h.Instances("busy"); len(after) != 1 || after[0].UID != instance.UID {
		t.Error("scaling the pool to zero took the instance with it")
	}
}

// It cordons the only node, so nothing runs beside it.
func TestDrainLetsRunningCallsFinish(t *testing.T) {
	h := harness.New(t)
	h.Pool("pool", harness.Python, 2)
	h.Pool("fission", harness.Fission, 1)
	ledger := h.NewLedger()
	python := routed(h, "python", ledger.Code("python", "v1", ""))
	fission := h.Function("fission", "fission", text("ok"), timeout(20*time.Second))
	h.Route("fission")
	if !meta.IsStatusConditionFalse(python.Status.Conditions, v1alpha1.ConditionDrainable) ||
		!meta.IsStatusConditionTrue(fission.Status.Conditions, v1alpha1.ConditionDrainable) {
		t.Errorf("want a warning for a timeout of 60 s and none for 20 s, with a grace period of 30 s; got %v and %v",
			python.Status.Conditions, fission.Status.Conditions)
	}
	h.Get(h.Path("python"))
	h.Get(h.Path("fission"))
	node := h.AwaitInstances("python", 1)[0].Spec.NodeName
	h.AwaitInstances("fission", 1)

	calls := []func() harness.Response{
		h.Begin(h.Service(), harness.Request{Path: h.Path("python") + "?sleep=4"}),
		h.Begin(h.Service(), harness.Request{Path: h.Path("fission") + "?sleep=4s"}),
	}
	h.Eventually("both calls run", func() error {
		if n := routerTotal(h, "simmer_router_running_calls"); n < 2 {
			return fmt.Errorf("%v do", n)
		}
		return nil
	})
	t.Cleanup(func() { h.Kubectl("uncordon", node) })
	h.Kubectl("drain", node, "--delete-emptydir-data", "--pod-selector", api.LabelFunction+" in (python, fission)")
	for _, answer := range calls {
		served(t, answer())
	}

	idle := h.Spares("pool")[0]
	h.Delete(idle)
	h.Within(2*time.Second, "an idle pod's processes have ended", func() error {
		tasks := h.Run("ctr", "--namespace=k8s.io", "tasks", "list")
		for _, container := range append(idle.Status.InitContainerStatuses, idle.Status.ContainerStatuses...) {
			_, id, _ := strings.Cut(container.ContainerID, "://")
			for task := range strings.Lines(tasks) {
				if strings.HasPrefix(task, id) && strings.Contains(task, "RUNNING") {
					return fmt.Errorf("%s runs", container.Name)
				}
			}
		}
		return nil
	})
}

// These are the forms that docs/reference/reliability.md gives.
func TestDisruptionBudgetsCountClaimedPods(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Fission, 1)
	h.Function("kept", "pool", text("ok"), instances(2, 2))
	routed(h, "lazy", text("ok"))
	if response := h.Call(harness.Request{Path: h.Path("lazy")}); response.Status != http.StatusOK {
		t.Fatalf("got %s", response)
	}
	h.AwaitInstances("kept", 2)
	h.AwaitInstances("lazy", 1)

	for i, test := range []struct {
		selector, form, expected, allowed string
	}{
		{api.LabelFunction + "=kept", "--min-available=1", "2", "1"},
		{api.LabelFunction + "=kept", "--min-available=50%", "2", "1"},
		{api.LabelFunction + "=kept", "--max-unavailable=1", "2", "1"},
		// With no minInstances the function expects no pod, and Kubernetes then allows no eviction.
		{api.LabelFunction + "=lazy", "--max-unavailable=1", "0", "0"},
		// The pool's own budget counts the spare and the minInstances, and all four pods as healthy.
		{"app=pool", "--max-unavailable=1", "3", "2"},
	} {
		name := fmt.Sprint("poddisruptionbudget/budget-", i)
		h.Kubectl("create", "poddisruptionbudget", fmt.Sprint("budget-", i), "--selector", test.selector, test.form)
		h.Eventually(test.selector+" "+test.form+" is worked out", func() error {
			got := h.Kubectl("get", name, "--output=jsonpath={.status.observedGeneration} {.status.expectedPods} {.status.disruptionsAllowed}")
			if want := "1 " + test.expected + " " + test.allowed; got != want {
				return fmt.Errorf("generation, expected pods and allowed disruptions are %q, want %q", got, want)
			}
			return nil
		})
		if test.selector != "app=pool" {
			h.Kubectl("delete", name)
		}
	}
	h.Must(evict(h, h.Instances("lazy")[0]))
}
