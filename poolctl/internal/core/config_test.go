package core

import (
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
)

func (w *world) expectMessage(f *simFunction, reason api.Reason, part string) {
	w.t.Helper()
	w.expectReason(f, reason)
	if !strings.Contains(f.status.Message, part) {
		w.t.Fatalf("the message is %q, want %q in it", f.status.Message, part)
	}
}

func (w *world) expectPassword(f *simFunction, pods int, want string) {
	w.t.Helper()
	for _, p := range w.expectPods(f, pods) {
		if p.password != want {
			w.t.Fatalf("%s has the password %q, want %q", p.Name, p.password, want)
		}
	}
}

func (w *world) expectRefusal(f *simFunction, want api.Reason) {
	w.t.Helper()
	c := w.call(f, w.routers[0])
	w.settle()
	if c.refused != want {
		w.t.Fatalf("a call is refused with %q, want %s at once", c.refused, want)
	}
}

// newConfiguredWorld has a function with three instances that hold the password "old".
func newConfiguredWorld(t *testing.T) (*world, *simFunction) {
	w := newWorld(t, 3, 2, true)
	w.rotate("old")
	f := w.addFunction(withPassword, concurrency(1), instances(3, 8))
	w.run(time.Second)
	w.expectPassword(f, 3, "old")
	return w, f
}

func TestRotationReplacesInstancesWithoutARevisionOrALostCall(t *testing.T) {
	w, f := newConfiguredWorld(t)
	running := w.call(f, w.routers[0])
	for _, p := range w.pods {
		p.slow = true
	}
	w.rotate("new")
	w.run(time.Second)
	w.expectMessage(f, api.ReasonUpdating, "new values")
	w.expectPods(f, 4)[3].slow = false
	for _, p := range w.pods {
		p.slow = false
	}

	w.run(time.Second)
	w.expectReason(f, api.ReasonReady)
	if after := w.warm(f); after.password != "new" || !running.running() || f.status.Serving != f.Latest.Name {
		t.Errorf("a new call has the password %q, the old one is %+v, and status is %+v", after.password, running, f.status)
	}
	w.endRunning()
	w.run(time.Second)
	w.expectPassword(f, 3, "new")
}

func TestNewLeaderReplacesOnlyTheInstancesWhoseValuesHaveChanged(t *testing.T) {
	w, f := newConfiguredWorld(t)
	first := w.claimed(f)[0]
	w.replaceLeader()
	w.run(time.Second)
	if w.expectPods(f, 3)[0] != first {
		t.Fatal("an instance was replaced for no reason")
	}
	w.rotate("new")
	w.replaceLeader()
	w.run(time.Second)
	w.expectPassword(f, 3, "new")
}

func TestRotationThatBreaksTheLoadLeavesTheOldInstancesAndAFixAppliesAtOnce(t *testing.T) {
	w, f := newConfiguredWorld(t)
	before := w.serials
	w.rotate(badPassword)
	w.run(time.Minute)
	w.expectPassword(f, 3, "old")
	w.expectMessage(f, api.ReasonLoadFailed, "earlier configuration keep serving")
	if used := (w.serials - before) / 2; used > 5 {
		t.Errorf("a minute of failing used %d pods", used)
	}
	w.rotate("new")
	w.run(time.Second)
	w.expectPassword(f, 3, "new")
	w.expectReason(f, api.ReasonReady)
}

func TestMissingSecretStopsOnlyNewInstancesUntilItAppears(t *testing.T) {
	w, loaded := newConfiguredWorld(t)
	cold := w.addFunction(withPassword)
	w.rotate("")
	w.run(time.Second)
	w.replaceLeader()
	w.run(time.Second)
	w.expectMessage(loaded, api.ReasonSecretNotFound, `keep serving, but there is no Secret "db"`)
	w.warm(loaded)
	w.expectRefusal(cold, api.ReasonSecretNotFound)

	w.rotate("new")
	w.run(time.Second)
	w.expectReason(cold, api.ReasonReady)
	w.warm(cold)
	w.expectPassword(loaded, 3, "new")
}

func TestUpdateThatNeedsAMissingSecretLeavesTheOldRevisionServing(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	f := w.addFunction(idleFor(time.Second))
	w.warm(f)
	w.update(f, withPassword)
	w.run(10 * time.Second)
	w.expectPods(f, 0)
	w.warm(f)
	w.expectMessage(f, api.ReasonSecretNotFound, "keeps serving")
}

func TestSecretThatCannotBeReadIsNotTakenForMissing(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	f := w.addFunction(withPassword)
	w.watch.deliver()
	w.watch = nil // The answer to Follow is lost.
	w.tell(func(c *Core) { c.ObjectUnreadable(testSecret, "forbidden") })
	c := w.call(f, w.routers[0])
	w.run(time.Second)
	w.expectMessage(f, api.ReasonLoading, "forbidden")
	w.rotate("first")
	w.run(time.Second)
	w.expectRunning([]*simCall{c}, 1)
}

// firstBuild makes a function whose source has never been prepared.
func firstBuild(f *Function) {
	f.Latest.Name = ""
	unprepared(api.ReasonBuilding)(f)
}

func TestCallsWaitForAFirstBuildAndAreRefusedIfItFails(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	f := w.addFunction(firstBuild, instances(1, 1))
	waiting := w.call(f, w.routers[0])
	w.run(time.Second)
	if !waiting.waiting() || f.status.Latest.Name != "" {
		t.Fatalf("the call is %+v, and status %+v", waiting, f.status)
	}
	w.expectMessage(f, api.ReasonBuilding, "build log")
	w.unprepared(f, api.ReasonBuildFailed)
	w.settle()
	if waiting.refused != api.ReasonBuildFailed {
		t.Fatalf("the waiting call is refused with %q", waiting.refused)
	}
	if notice := w.core.notice(w.core.functions[f.uid]); strings.Contains(notice.GetMessage(), "build log") {
		t.Errorf("callers are told %q", notice.GetMessage())
	}

	w.unprepared(f, api.ReasonBuilding)
	w.settle()
	waiting = w.call(f, w.routers[0])
	w.update(f)
	w.run(time.Second)
	w.expectRunning([]*simCall{waiting}, 1)
}

func TestLastRevisionServesColdStartsWhileABuildRunsOrHasFailed(t *testing.T) {
	for _, reason := range []api.Reason{api.ReasonBuilding, api.ReasonBuildFailed} {
		w := newWorld(t, 2, 1, true)
		f := w.addFunction(idleFor(time.Second))
		w.unprepared(f, reason)
		w.warm(f) // It had never been loaded.
		w.run(10 * time.Second)
		w.expectPods(f, 0)
		w.replaceLeader()
		w.warm(f)
		w.expectMessage(f, reason, f.Latest.Name+" keeps serving")
	}
}

func TestCallsToABrokenFunctionWaitForTheBuildOfItsFix(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	f := w.addFunction(failing(api.ReasonSyntaxError))
	w.expectRefusal(f, api.ReasonSyntaxError)
	w.unprepared(f, api.ReasonBuilding)
	w.settle()
	c := w.call(f, w.routers[0])
	w.run(time.Second)
	w.update(f, failing(""))
	w.run(time.Second)
	w.expectRunning([]*simCall{c}, 1)
}
