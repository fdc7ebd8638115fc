package core

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

func (w *world) expectPostmortem(f *simFunction, p *simPod, reason api.Reason) Postmortem {
	w.t.Helper()
	got := f.status.LastFailure
	if got.Pod != p.Name || got.Revision != p.claim.GetRevision() || got.Reason != reason || got.Output != "output of "+p.Name {
		w.t.Fatalf("the last failure is %+v, want %s of %s with its output", got, reason, p.Name)
	}
	return got
}

func TestFailedLoadIsKeptAfterALaterSuccess(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	p, f := w.pods[0], w.addFunction(failing(api.ReasonSyntaxError), instances(1, 1))
	w.run(time.Second)
	if w.pod(p.UID) != nil || p.relabelled() {
		t.Fatalf("%s should have gone without ever getting the function's labels", p.Name)
	}
	w.update(f, failing(""))
	w.run(time.Second)
	w.expectReason(f, api.ReasonReady)
	if got := w.expectPostmortem(f, p, api.ReasonSyntaxError); got.Message != "summary\ntraceback" {
		t.Errorf("the message is %q", got.Message)
	}
}

// loadedWorld has a function with one instance.
func loadedWorld(t *testing.T, changes ...func(*Function)) (*world, *simFunction, *simPod) {
	w := newWorld(t, 2, 1, true)
	w.rotate("old")
	f := w.addFunction(append(changes, instances(1, 1))...)
	w.run(time.Second)
	return w, f, w.expectPods(f, 1)[0]
}

// deletes plans, and reports whether p is to be deleted.
func (w *world) deletes(p *simPod) bool {
	actions, _ := w.core.Plan()
	return slices.ContainsFunc(actions, func(action Action) bool {
		deletion, ok := action.(Delete)
		return ok && deletion.Pod.UID == p.UID
	})
}

func TestFailedPodIsDeletedOnceItsLogIsReadOrGivenUp(t *testing.T) {
	w, f, p := loadedWorld(t)
	w.core.FetcherReported(p.UID, &rpc.FetcherStatus{State: rpc.FetcherStatus_FAILED, Claim: p.claim, Failure: &rpc.Failure{Reason: string(api.ReasonRuntimeExited)}})
	if w.deletes(p) {
		t.Fatal("the pod is deleted before its log is read")
	}
	w.core.OutputRead(p.UID, "", errors.New("the node is away"))
	if !w.deletes(p) {
		t.Fatal("the pod is kept")
	}
	if status, _ := w.core.Status(f.uid); !strings.HasSuffix(status.LastFailure.Message, "not kept: the node is away") {
		t.Errorf("the last failure is %+v", status.LastFailure)
	}
}

func TestCrashThatARouterSeesFirstIsKept(t *testing.T) {
	w, f, p := loadedWorld(t)
	w.routers[0].table.Drop(string(p.UID), rpc.Fault_FAULT_GONE)
	w.run(loaderCrashGrace / 2)
	if state := w.core.pods[p.UID].state; state != draining {
		t.Fatalf("the pod's state is %d, want draining", state)
	}
	w.killRuntime(p)
	w.run(time.Second)
	w.expectPostmortem(f, p, api.ReasonRuntimeExited)
}

func TestExitCodeIsAddedOnceAndOnlyIfItIsTheCrashs(t *testing.T) {
	for restarts, want := range map[int32]string{1: "\ncontainer runtime ended with code 137 (OOMKilled)", 2: ""} {
		w, f, p := loadedWorld(t)
		p.running = 1 // which keeps the pod
		p.disturbed, p.state, p.failure = true, rpc.FetcherStatus_FAILED, &rpc.Failure{Reason: string(api.ReasonRuntimeExited)}
		w.announce(p)
		w.settle()
		p.Restarts, p.Exits = map[string]int32{"runtime": restarts}, map[string]Exit{"runtime": {137, "OOMKilled"}}
		w.publish(p)
		w.publish(p)
		w.settle()
		if got := w.expectPostmortem(f, p, api.ReasonRuntimeExited).Message; got != want {
			t.Errorf("after %d ends the message is %q, want %q", restarts, got, want)
		}
	}
}

func TestOutputIsKeptOnlyIfThePodsOwnSecretsAreKnown(t *testing.T) {
	for name, test := range map[string]struct{ rotated, newLeader, kept bool }{
		"rotated":              {rotated: true, kept: true},
		"inherited":            {newLeader: true, kept: true},
		"rotated by inheritor": {rotated: true, newLeader: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, f, p := loadedWorld(t, withPassword)
			for _, spare := range w.pods {
				spare.slow = true
			}
			if test.rotated {
				w.rotate("new")
			}
			if test.newLeader {
				w.replaceLeader()
			}
			w.settle()
			w.killRuntime(p)
			w.settle()
			if got := f.status.LastFailure; got.Pod != p.Name || (got.Output != "") != test.kept {
				t.Errorf("the last failure is %+v; want its output: %t", got, test.kept)
			}
		})
	}
}

func TestSingleUsePodIsRelabelledBeforeItIsDeleted(t *testing.T) {
	w := newWorld(t, 4, 1, true)
	pods, f := slices.Clone(w.pods), w.addFunction(singleUse)
	w.settle()
	w.burst(f, 2)
	w.settle()
	w.endRunning()
	w.run(time.Second)
	gone := slices.DeleteFunc(pods, func(p *simPod) bool { return !p.Terminating })
	if len(gone) != 1 || !gone[0].relabelled() {
		t.Errorf("%d pods are gone; want one, with the labels that its log is found by", len(gone))
	}
}
