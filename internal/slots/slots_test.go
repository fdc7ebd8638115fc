package slots

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

const (
	queueTimeout = 30 * time.Second
	noFault      = rpc.Fault_FAULT_NONE
)

type backend struct {
	id     string
	closes int
}

func (b *backend) Close() { b.closes++ }

// A fixture is a table with one function, "f".
type fixture struct {
	*Table[*backend]
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	table := NewTable(Config[*backend]{
		QueueDepth: 3, QueueTimeout: queueTimeout, Now: time.Now,
		Open: func(instance *rpc.Instance) *backend { return &backend{id: instance.GetId()} },
	})
	table.Apply(&rpc.Update{})
	return fixture{table, t}
}

// run runs a test on a fake clock.
func run(t *testing.T, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
}

func (f fixture) allot(allotment *rpc.Allotment) {
	allotment.FunctionUid = "f"
	f.Apply(&rpc.Update{Functions: []*rpc.Allotment{allotment}})
}

func (f fixture) grant(id string, slots, limit int32) {
	f.allot(&rpc.Allotment{Limit: limit, Grants: []*rpc.Grant{{Instance: &rpc.Instance{Id: id}, Slots: slots}}})
}

func (f fixture) call() *Call[*backend] { return f.Request("f", false) }

// flush forgets what there is to report.
func (f fixture) flush() {
	f.TakeReport()
	f.urgent()
}

func (f fixture) urgent() bool {
	select {
	case <-f.Urgent():
		return true
	default:
		return false
	}
}

func (f fixture) equal(what string, got, want any) {
	f.t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f fixture) wantDemand(got []*rpc.Demand, want *rpc.Demand) {
	f.t.Helper()
	want.FunctionUid = "f"
	f.equal("report", got, []*rpc.Demand{want})
}

// where returns each call's instance, or the reason for its refusal, or "waits".
func where(calls ...*Call[*backend]) (places []string) {
	for _, call := range calls {
		select {
		case <-call.Decided():
			if refusal, ok := errors.AsType[*Refusal](call.Wait(context.Background(), time.Now())); ok {
				places = append(places, string(refusal.Reason))
			} else {
				places = append(places, call.Backend().id)
			}
		default:
			places = append(places, "waits")
		}
	}
	return places
}

func TestCallsSpreadOverInstancesAndThenQueue(t *testing.T) {
	f := newFixture(t)
	f.grant("a", 2, 4)
	f.grant("b", 2, 4)
	f.equal("places", where(f.call(), f.call(), f.call(), f.call(), f.call()), []string{"a", "b", "a", "b", "waits"})
	f.equal("usage", f.Usage(), Usage{Slots: 4, Running: 4, Waiting: 1})
}

func TestQueueIsBoundedAndInOrderButForRetries(t *testing.T) {
	f := newFixture(t)
	first, second, third, over, retry := f.call(), f.call(), f.call(), f.call(), f.Request("f", true)
	f.equal("another function", where(f.Request("g", false)), []string{"waits"})
	f.grant("a", 2, 2)
	f.equal("places", where(retry, first, second, third, over), []string{"a", "a", "waits", "waits", "QueueFull"})
	over.Release(noFault)
	first.Release(noFault)
	first.Release(noFault)
	f.equal("places after one call has ended", where(second, third), []string{"a", "waits"})
}

func TestWaitEndsInTimeWithTheCause(t *testing.T) {
	notice := func(reason api.Reason, extraWait time.Duration, refuse bool) func(fixture) {
		return func(f fixture) {
			f.allot(&rpc.Allotment{Notice: &rpc.Notice{Reason: string(reason), ExtraWait: durationpb.New(extraWait), Refuse: refuse}})
		}
	}
	for name, test := range map[string]struct {
		afterASecond func(fixture)
		reason       api.Reason
		took         time.Duration
	}{
		"busy":       {func(fixture) {}, api.ReasonAtCapacity, queueTimeout},
		"empty pool": {notice(api.ReasonPoolEmpty, 0, false), api.ReasonPoolEmpty, queueTimeout},
		"loading":    {notice(api.ReasonLoading, time.Minute, false), api.ReasonLoading, queueTimeout + time.Minute},
		"broken":     {notice(api.ReasonSyntaxError, 0, true), api.ReasonSyntaxError, time.Second},
		"store lost during the load": {func(f fixture) {
			notice(api.ReasonLoading, time.Minute, false)(f)
			time.AfterFunc(queueTimeout-noticeInterval/2, func() { notice(api.ReasonStoreUnavailable, 0, false)(f) })
		}, api.ReasonStoreUnavailable, queueTimeout + time.Second},
		"no poolctl": {func(f fixture) {
			notice(api.ReasonLoading, time.Minute, false)(f)
			f.Disconnect()
		}, api.ReasonPoolctlUnavailable, queueTimeout},
		"deleted": {func(f fixture) { f.Refuse("f", &Refusal{Reason: api.ReasonFunctionNotFound}) }, api.ReasonFunctionNotFound, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f fixture) {
				start, call := time.Now(), f.call()
				time.AfterFunc(time.Second, func() { test.afterASecond(f) })
				err := call.Wait(f.t.Context(), start)
				if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Reason != test.reason {
					f.t.Errorf("Wait = %#v, want %s", err, test.reason)
				}
				f.equal("took", time.Since(start), test.took)
				call.Release(noFault)
				f.equal("usage", f.Usage(), Usage{})
			})
		})
	}
}

func TestWaitCountsTimeAlreadySpent(t *testing.T) {
	run(t, func(f fixture) {
		start := time.Now()
		time.Sleep(queueTimeout / 3)
		f.equal("failed", f.call().Wait(f.t.Context(), start) != nil, true)
		f.equal("took", time.Since(start), queueTimeout)
	})
}

func TestSlotThatComesAsItsCallerLeavesGoesToTheNext(t *testing.T) {
	run(t, func(f fixture) {
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
		defer cancel()
		leaving, next := f.call(), f.call()
		f.equal("left", errors.Is(leaving.Wait(ctx, time.Now()), context.DeadlineExceeded), true)
		f.grant("a", 1, 1)
		leaving.Release(noFault)
		f.equal("place", where(next), []string{"a"})
	})
}

func TestWarmCallsAreReportedPeriodicallyAndWaitingOnesAtOnce(t *testing.T) {
	run(t, func(f fixture) {
		f.grant("a", 1, 1)
		f.flush()
		f.call().Release(noFault)
		f.equal("urgent when warm", f.urgent(), false)
		f.wantDemand(f.TakeReport(), &rpc.Demand{Peak: 1})
		f.equal("demands with no change", len(f.TakeReport()), 0)

		f.call()
		f.call()
		f.equal("urgent with a queue", f.urgent(), true)
		time.Sleep(time.Second)
		f.wantDemand(f.TakeReport(), &rpc.Demand{Active: 2, Peak: 2, Waiting: 1, StalledFor: durationpb.New(time.Second)})
	})
}

func TestUpdateIsAnsweredAtOnceOnlyIfSomethingChanged(t *testing.T) {
	run(t, func(f fixture) {
		f.call()
		f.flush()
		f.allot(&rpc.Allotment{Notice: &rpc.Notice{Reason: string(api.ReasonLoading)}})
		f.equal("urgent after a notice", f.urgent(), false)
		f.grant("a", 1, 1)
		f.equal("urgent once the queue has moved", f.urgent(), true)
		f.flush()
		f.grant("a", 2, 3)
		f.equal("urgent with slots to spare", f.urgent(), false)
		f.allot(&rpc.Allotment{Limit: 1})
		f.equal("urgent with slots to return", f.urgent(), true)
		f.flush()
		f.allot(&rpc.Allotment{Withdraw: []string{"a"}})
		f.equal("urgent after a withdrawal", f.urgent(), true)
	})
}

func TestSlotAboveTheLimitIsUsedOnceAndGoesBackDespiteAQueue(t *testing.T) {
	run(t, func(f fixture) {
		first, second := f.call(), f.call()
		f.grant("a", 1, 0)
		f.flush()
		first.Release(noFault)
		f.equal("places", where(first, second), []string{"a", "waits"})
		f.wantDemand(f.TakeReport(), &rpc.Demand{
			Active: 1, Peak: 2, Waiting: 1, StalledFor: durationpb.New(0), Holdings: []*rpc.Holding{{InstanceId: "a", Returned: 1}},
		})
	})
}

func TestWithdrawnInstanceDrainsAndCanOpenAgain(t *testing.T) {
	f := newFixture(t)
	f.grant("a", 3, 3)
	running := f.call()
	f.flush()
	f.allot(&rpc.Allotment{Limit: 3, Withdraw: []string{"a", "unknown"}})
	f.wantDemand(f.TakeReport(), &rpc.Demand{
		Peak: 1, Withdrawn: []string{"a", "unknown"}, Holdings: []*rpc.Holding{{InstanceId: "a", Returned: 2}},
	})
	next := f.call()
	f.equal("place while withdrawn", where(next), []string{"waits"})
	f.grant("a", 1, 3)
	f.equal("place once granted again", where(next), []string{"a"})
	f.equal("closes", []int{running.Backend().closes, next.Backend().closes}, []int{1, 0})
}

func TestFaultyInstanceGetsNoCallEvenFromAGrantInTransit(t *testing.T) {
	f := newFixture(t)
	f.grant("a", 2, 9)
	stuck, other := f.call(), f.call()
	f.flush()
	stuck.Release(rpc.Fault_FAULT_STUCK)
	f.equal("urgent", f.urgent(), true)
	f.grant("a", 1, 9)
	other.Release(noFault)
	f.wantDemand(f.TakeReport(), &rpc.Demand{Peak: 2, Holdings: []*rpc.Holding{{InstanceId: "a", Returned: 3, Fault: rpc.Fault_FAULT_STUCK}}})
	f.equal("closes", stuck.Backend().closes, 1)
	f.equal("functions remembered", len(f.functions), 0)
}

func TestDropClosesOnlyAnInstanceThatIsLost(t *testing.T) {
	f := newFixture(t)
	f.grant("a", 1, 2)
	f.grant("b", 1, 2)
	f.Drop("a", rpc.Fault_FAULT_GONE)
	f.Drop("unknown", rpc.Fault_FAULT_GONE)
	f.wantDemand(f.TakeReport(), &rpc.Demand{Holdings: []*rpc.Holding{{InstanceId: "a", Returned: 1, Fault: rpc.Fault_FAULT_GONE}}})
	f.equal("places", where(f.call(), f.call()), []string{"b", "waits"})
}

func TestSlotsOutliveTheStreamAndAreStatedInTheNext(t *testing.T) {
	f := newFixture(t)
	f.grant("a", 1, 2)
	f.grant("b", 1, 2)
	call := f.call()
	f.call()
	f.allot(&rpc.Allotment{Limit: 0, Withdraw: []string{"b"}})
	f.Disconnect()
	call.Release(noFault)
	f.equal("place", where(f.call()), []string{"a"})
	f.wantDemand(f.TakeSnapshot(), &rpc.Demand{
		Active: 1, Peak: 2, Holdings: []*rpc.Holding{{InstanceId: "a", Held: 1}, {InstanceId: "b", Held: 1, Closed: true}},
	})
	f.equal("demands after the snapshot", len(f.TakeReport()), 0)
}
