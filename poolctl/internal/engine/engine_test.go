package engine

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/poolctl/internal/core"
)

func TestReportsWaitBehindOtherActionsAndAreNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		actions := make(chan core.Action, 10)
		e := New()
		e.Start(func(action core.Action) { actions <- action })
		plan := func(planned ...core.Action) {
			e.View(func(*core.Core) {
				for _, action := range planned {
					e.dispatch(action)
				}
			})
		}
		expect := func(when string, want ...core.Action) {
			t.Helper()
			synctest.Wait()
			var performed []core.Action
			for range len(actions) {
				performed = append(performed, <-actions)
			}
			if diff := cmp.Diff(want, performed); diff != "" {
				t.Errorf("%s (-want +got):\n%s", when, diff)
			}
		}
		event, start, grant := core.RecordEvent{Message: "loaded"}, core.ColdStart{Revision: "r1"}, core.Send{Router: "a"}

		plan(event, start, grant)
		expect("at once", grant)
		time.Sleep(reportDelay)
		expect("after the delay", event, start)
		plan(event)
		e.Stop()
		expect("on stopping", event)
		time.Sleep(reportDelay)
		expect("after stopping")
	})
}

func TestBlockedLogHoldsUpNoColdStart(t *testing.T) {
	e := New()
	blocked, unblock := make(chan struct{}), make(chan struct{})
	block, reported := sync.OnceFunc(func() { close(blocked); <-unblock }), 0
	e.Start(func(core.Action) {
		block()
		reported++
	})
	record := func(*core.Core) { e.dispatch(core.RecordEvent{}) }
	e.Change(record)
	<-blocked
	if !e.mu.TryLock() {
		t.Fatal("a report is made with the engine locked")
	}
	e.mu.Unlock()
	for range 2 * maxReports {
		e.Change(record)
	}
	close(unblock)
	e.Stop()
	if reported != 1+maxReports {
		t.Errorf("%d reports were kept, want %d", reported, 1+maxReports)
	}
}

func TestBlockedControllerQueueHoldsUpNoColdStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := New()
		unblock := make(chan struct{})
		var performed []core.Action
		e.Start(func(action core.Action) {
			<-unblock
			performed = append(performed, action)
		})
		publish, resize := core.Publish{}, core.Resize{}
		go e.Change(func(*core.Core) { e.dispatch(publish) })
		synctest.Wait()
		if !e.mu.TryLock() {
			close(unblock)
			t.Fatal("a controller is called with the engine locked")
		}
		for range 100 {
			e.dispatch(resize)
			e.dispatch(publish)
		}
		e.mu.Unlock()
		close(unblock)
		e.Stop()
		if diff := cmp.Diff([]core.Action{publish, resize, publish}, performed); diff != "" {
			t.Errorf("equal actions that wait are to count once (-want +got):\n%s", diff)
		}
	})
}
