package supervisor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/triggers/internal/delivery"
)

func TestRetries(t *testing.T) {
	failed := delivery.Result{StatusCode: 500, Reason: api.ReasonFunctionError, Message: "oops"}
	outage := delivery.Result{Reason: api.ReasonRouterUnreachable, Message: "away"}
	noPod := delivery.Result{StatusCode: 503, Reason: api.ReasonPoolEmpty, Message: "no pod"}
	own := delivery.Result{StatusCode: 503, Reason: api.ReasonFunctionError, Message: "down"}
	for name, tc := range map[string]struct {
		answers   []delivery.Result
		lastError string
		delivered bool
	}{
		"until one succeeds":   {[]delivery.Result{failed, failed, {StatusCode: 200}}, "oops", true},
		"up to the limit":      {[]delivery.Result{failed, failed, failed}, "gave up after attempt 3: oops", false},
		"not on 4xx":           {[]delivery.Result{{StatusCode: 422, Reason: api.ReasonFunctionRefused, Message: "no"}}, "gave up after attempt 1: no", false},
		"on 429":               {[]delivery.Result{{StatusCode: 429, Reason: api.ReasonFunctionRefused, Message: "busy"}, {StatusCode: 200}}, "busy", true},
		"throughout an outage": {[]delivery.Result{outage, outage, outage, outage, {StatusCode: 200}}, "away", true},
		"until there is a pod": {[]delivery.Result{noPod, noPod, noPod, noPod, {StatusCode: 200}}, "no pod", true},
		"on its own 503":       {[]delivery.Result{own, own, own}, "gave up after attempt 3: down", false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var attempts []string
				w.answer = func(_ context.Context, event delivery.Event) delivery.Result {
					attempts = append(attempts, event.ID+"#"+event.Header.Get(api.HeaderAttempt))
					return tc.answers[len(attempts)-1]
				}
				spec := watching()
				spec.Retry = &v1alpha1.Retry{MaxAttempts: 3}
				w.lead()
				w.create("a", spec)
				w.change("id")
				w.pass(time.Hour)
				if want := []string{"id#1", "id#2", "id#3", "id#4", "id#5"}[:len(tc.answers)]; !slices.Equal(attempts, want) {
					t.Errorf("got the attempts %q, want %q", attempts, want)
				}
				if got := w.get("a").Status; got.LastError.Message != tc.lastError || (got.LastDelivery != nil) != tc.delivered {
					t.Errorf("got the error %+v and the delivery %+v", got.LastError, got.LastDelivery)
				}
			})
		})
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.answer = func(context.Context, delivery.Event) delivery.Result {
			return delivery.Result{StatusCode: 429, Reason: api.ReasonFunctionRefused, Header: http.Header{"Retry-After": {"300"}}}
		}
		w.lead()
		w.create("a", watching())
		w.change("id")
		w.pass(299 * time.Second)
		w.wantCalls(1)
		w.pass(time.Second)
		w.wantCalls(1)
	})
}

func TestTwoLeadersFireEachTickOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lead()
		w.lead()
		w.create("a", everySecond())
		w.pass(time.Minute)
		ids := map[string]bool{}
		calls := w.taken()
		for _, call := range calls {
			ids[call.ID] = true
		}
		if len(calls) != 60 || len(ids) != 60 {
			t.Errorf("got %d calls for %d ticks, want 60 for 60", len(calls), len(ids))
		}
	})
}

func TestTickThatCannotBeRecordedWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		spec := everySecond()
		spec.Schedule.Cron = "@hourly"
		w.lead()
		w.create("a", spec)
		w.down.Store(true)
		w.pass(150 * time.Minute)
		w.wantCalls(0)
		w.down.Store(false)
		w.pass(time.Minute)
		w.wantCalls(1)
		w.wantReason("a", api.ReasonReady)
	})
}

func TestTriggerWaitsForItsFunctionAndStopsWhenSuspendedOrDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		spec := everySecond()
		spec.Function = "later"
		w.lead()
		w.create("a", spec)
		w.pass(time.Minute)
		w.wantReason("a", api.ReasonFunctionNotFound)
		w.must(w.cluster.Create(t.Context(), function("later")))
		w.reconcile()
		w.pass(3 * time.Second)
		w.wantCalls(3)

		w.edit("a", func(a *v1alpha1.Trigger) { a.Spec.Suspend = true })
		w.pass(time.Minute + 200*time.Millisecond)
		w.wantReason("a", api.ReasonSuspended)
		w.edit("a", func(a *v1alpha1.Trigger) { a.Spec.Suspend = false })
		w.wantCalls(0)
		w.pass(3 * time.Second)
		w.wantCalls(3)

		w.must(w.cluster.Delete(t.Context(), w.get("a")))
		w.reconcile()
		w.pass(time.Minute)
		w.wantCalls(0)
	})
}

func TestInvalidTriggerSaysWhy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lead()
		w.create("a", v1alpha1.TriggerSpec{Function: "hello"})
		w.wantReason("a", api.ReasonInvalidTrigger)
	})
}

func TestFireRunsOncePerValueEvenWhileSuspended(t *testing.T) {
	inWorld(t, func(w *world) {
		spec := everySecond()
		spec.Suspend, spec.Schedule.Body = true, "usual"
		stop := w.lead()
		w.create("a", spec)
		for id, body := range map[string]string{"plain": "usual", "own": "special", "empty": ""} {
			w.edit("a", func(a *v1alpha1.Trigger) {
				a.Annotations = map[string]string{api.AnnotationFire: id}
				if id != "plain" {
					a.Annotations[api.AnnotationFireBody] = body
				}
			})
			w.reconcile()
			calls, last := w.taken(), w.get("a").Status.LastFire
			if len(calls) != 1 || string(calls[0].Body) != body || last.EventID != id || last.StatusCode != http.StatusOK {
				t.Errorf("%s: got the calls %+v and the outcome %+v", id, calls, last)
			}
		}
		stop()
		w.lead()
		w.reconcile()
		w.wantCalls(0)
	})
}

func TestBusyTriggerWritesItsStatusSeldomButLast(t *testing.T) {
	inWorld(t, func(w *world) {
		stop := w.lead()
		w.create("a", watching())
		for i := range 6000 {
			w.change(fmt.Sprint(i))
			time.Sleep(10 * time.Millisecond)
		}
		stop()
		if writes, last := w.writes.Load(), w.get("a").Status.LastDelivery; writes > 18 || last.EventID != "5999" {
			t.Errorf("got %d writes in a minute, ending with %+v; want at most 18, ending with 5999", writes, last)
		}
	})
}

func TestStuckTriggerHoldsUpNeitherOthersNorItsOwnEditsNorAnExit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hang(time.Hour)
		stop := w.lead()
		w.create("stuck", watching())
		w.change("1")
		w.edit("stuck", func(a *v1alpha1.Trigger) { a.Spec.Suspend = true })
		w.create("other", everySecond())
		w.pass(time.Second)
		w.wantCalls(2)
		w.pass(drainTimeout)
		w.wantReason("stuck", api.ReasonSuspended)

		began := time.Now()
		stop()
		if took := time.Since(began); took != drainTimeout {
			t.Errorf("giving up the lead took %s, want %s", took, drainTimeout)
		}
		w.leaders[0].Wait()
		if took, last := time.Since(began), w.get("other").Status.LastError; took != atMostOnceDrainTimeout || last.Reason != string(api.ReasonInterrupted) {
			t.Errorf("stopping took %s and left %+v, want %s and Interrupted", took, last, atMostOnceDrainTimeout)
		}
	})
}

func TestSlowTickOutlastsItsLeader(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hang(45 * time.Second)
		stop := w.lead()
		w.create("a", everySecond())
		w.pass(time.Second)
		stop()
		w.leaders[0].Wait()
		w.wantCalls(1)
		if last := w.get("a").Status.LastDelivery; last == nil || last.StatusCode != http.StatusOK {
			t.Errorf("the tick's delivery is %+v, want a 200", last)
		}
	})
}

func TestEditLeavesATicksCallRunning(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hang(time.Hour)
		w.lead()
		w.create("a", everySecond())
		w.pass(time.Second)
		w.edit("a", func(a *v1alpha1.Trigger) { a.Spec.Suspend = true })
		w.pass(2 * time.Hour)
		if got := w.get("a").Status; got.LastDelivery == nil || got.LastError != nil {
			t.Errorf("got the delivery %+v and the error %+v, want the call to finish", got.LastDelivery, got.LastError)
		}
	})
}

func TestMetricsComeAndGoWithTheirTrigger(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lead()
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(w.leaders[0])
		gather := func() string {
			families, err := registry.Gather()
			w.must(err)
			var values []string
			for _, family := range families {
				for _, series := range family.GetMetric() {
					values = append(values, fmt.Sprint(strings.TrimPrefix(family.GetName(), "simmer_trigger_"), "=", series.GetCounter().GetValue()+series.GetGauge().GetValue()))
				}
			}
			return strings.Join(values, " ")
		}
		w.create("a", everySecond())
		w.pass(2 * time.Second)
		if got, want := gather(), "attempts_total=2 backlog_events=0 events_total=2 events_total=0 ready=1 warnings_total=0"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		w.must(w.cluster.Delete(t.Context(), w.get("a")))
		w.reconcile()
		if got := gather(); got != "" {
			t.Errorf("got %q after the deletion, want nothing", got)
		}
	})
}
