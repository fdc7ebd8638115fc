//go:build e2e && soak

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// These faults wait out a timeout, a lease or a rollout.
func TestSoakSlowFaultsUnderLoad(t *testing.T) {
	inflictUnderLoad(t, []fault{
		{"a policy denies the relabel", false, (*trial).denyRelabel},
		{"a router is cut off from poolctl", false, (*trial).cutRouterOff},
		{"a router is killed", true, (*trial).killRouter},
		{"the leader stops", false, (*trial).stopLeader},
		{"the API server pauses for 30 s", false, (*trial).outlastLeases},
		{"helm upgrades every component", true, (*trial).upgrade},
	})
}

func (tr *trial) denyRelabel() {
	labelled := tr.AwaitInstances("a", 1)[0] // First, since the policy would refuse a relabel that is still to come.
	allow := tr.forbidLabel("a")
	tr.Delete(labelled)
	function := tr.NewFunction("a", "", nil)
	if ready := tr.AwaitReason(function, api.ReasonRelabelFailed); !strings.Contains(ready.Message, "labels are frozen") {
		tr.t.Errorf("the message %q lacks the policy's", ready.Message)
	}
	unlabelled := tr.Call(harness.Request{Path: tr.Path("a")}).Header.Get("X-Pod")
	allow()
	awaitGone(tr.Harness, unlabelled)
	tr.AwaitReason(function, api.ReasonReady)
}

func (tr *trial) cutRouterOff() {
	router, leader := tr.Replica(harness.Router), tr.Leader()
	heal := tr.Cut(router, tr.Replicas(harness.Poolctl)...)
	since := time.Now().Format(time.RFC3339)
	// This router can start nothing, but it is not asked to. Its calls go on until both ends have noticed.
	for _, side := range []struct {
		pod  *corev1.Pod
		says string
	}{{leader, "A router has gone"}, {router, "No stream to poolctl"}} {
		tr.Eventually(side.pod.Name+" notices", func() error {
			if !strings.Contains(tr.Kubectl("logs", "--namespace", harness.SystemNamespace, side.pod.Name, "--since-time", since), side.says) {
				return errors.New("it has not")
			}
			return nil
		})
	}
	tr.Must(checksKeys(tr.Harness, harness.At(router, 8080)))
	cold := tr.Begin(tr.Routers()[0], harness.Request{Path: tr.Path("cold")})
	served(tr.t, tr.Begin(tr.Routers()[1], harness.Request{Path: tr.Path("cold")})())
	heal()
	served(tr.t, cold())
}

func (tr *trial) killRouter() {
	router := tr.Replica(harness.Router)
	tr.Kill(router, string(harness.Router))
	tr.awaitRestart(router)
	back, excuses := time.Now(), 0
	// The Service does not say which router had a call, but each caller has at most one in it.
	tr.excused = func(call harness.Outcome) bool {
		if call.NeverConnected() { // The Service lags behind the router's death, as any does.
			return call.Started.Before(back)
		}
		excuses++
		return call.Err != nil && call.Status == 0 && call.Started.Before(back) && excuses <= 6
	}
}

func (tr *trial) outlastLeases() {
	tr.AwaitInstances("a", 1)
	tr.AwaitInstances("b", 1)
	// This call outlasts its function's idle timeout, and a change of leader too.
	long := tr.Begin(tr.Service(), harness.Request{Path: tr.Path("long") + "?sleep=42&id=long"})
	tr.AwaitInstances("long", 1)
	resume := tr.PauseAPIServer()
	for start := time.Now(); time.Since(start) < 30*time.Second; {
		tr.load.AwaitFlow("a", "b")
	}
	resume()
	tr.coldStart(20*time.Second, time.Now())
	served(tr.t, long())
}

func (tr *trial) upgrade() {
	before := tr.AwaitInstances("a", 1)[0]
	tr.Upgrade("logLevel=debug", "fetcher.memory=200Mi", "webhook.port=9443")
	if after := tr.Instances("a"); !slices.ContainsFunc(after, func(pod *corev1.Pod) bool { return pod.UID == before.UID }) {
		tr.t.Error("the upgrade replaced a pod that was serving")
	}
}

func (tr *trial) stopLeader() {
	since := time.Now()
	tr.StopLeader(harness.Poolctl)
	tr.coldStart(5*time.Second, since)
}
