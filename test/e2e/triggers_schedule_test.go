//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // The node may have none.

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func testScheduleTrigger(t *testing.T, h *harness.Harness, inbox harness.Inbox) {
	failing := inbox.Trigger("failing", api.ReasonReady, v1alpha1.TriggerSpec{
		Schedule: &v1alpha1.ScheduleTrigger{Cron: "@every 1s", Body: "status 500"},
		Retry:    &v1alpha1.Retry{MaxAttempts: 1000, Backoff: &metav1.Duration{Duration: 100 * time.Millisecond}},
	})
	if calls := inbox.Await(failing, 2); calls[0].Header["ce-id"] != calls[1].Header["ce-id"] || calls[1].Header["x-simmer-attempt"] == "1" {
		t.Errorf("got %v, want a second attempt with the same ID", calls[:2])
	}

	trigger := inbox.Trigger("report", api.ReasonReady, v1alpha1.TriggerSpec{
		Method: http.MethodPut, Path: "/report?full=1",
		Schedule: &v1alpha1.ScheduleTrigger{Cron: "* * * * * *", Body: `{"a":1}`},
	})
	call := inbox.Await(trigger, 2)[0]
	tick, err := time.Parse(time.RFC3339, call.Header["ce-time"])
	h.Must(err)
	if call.Method != http.MethodPut || call.Path != "/report" || call.Body != `{"a":1}` {
		t.Errorf("got %+v, want the trigger's method, path and body", call)
	}
	for name, want := range map[string]string{
		"ce-specversion": "1.0", "ce-type": "dev.simmer.schedule.tick", "ce-id": fmt.Sprint(trigger.UID, "-", tick.Unix()),
		"ce-source":    "/apis/simmer.dev/v1alpha1/namespaces/" + h.Namespace + "/triggers/report",
		"content-type": "application/json", "x-fission-timer-name": "report", "x-fission-function-name": "inbox",
	} {
		if got := call.Header[name]; got != want {
			t.Errorf("got %s: %q, want %q", name, got, want)
		}
	}
	awaitTriggerStatus(h, trigger, "a delivery", func(s v1alpha1.TriggerStatus) bool { return s.LastDelivery != nil && s.NextScheduleTime != nil })
	awaitTriggerStatus(h, failing, "an error", func(s v1alpha1.TriggerStatus) bool { return s.LastError != nil && s.LastDelivery == nil })
	if got := h.Metric(h.LeaderOf(harness.Triggers), "simmer_trigger_events_total", "namespace="+h.Namespace, "trigger=report", "outcome=delivered"); got < 1 {
		t.Errorf("the metric counts %v deliveries", got)
	}

	first := inbox.From(failing)[0].Header["ce-time"]
	awaitTriggerStatus(h, failing, "a later tick", func(s v1alpha1.TriggerStatus) bool {
		return s.LastScheduleTime != nil && s.LastScheduleTime.UTC().Format(time.RFC3339) > first
	})
	for _, call := range inbox.Await(failing, len(inbox.From(failing))+1) {
		if tick := call.Header["ce-time"]; tick != first {
			t.Errorf("the tick at %s overlapped that at %s", tick, first)
		}
	}
	h.Delete(failing)

	editTrigger(h, trigger, api.ReasonSuspended, func() { trigger.Spec.Suspend = true })
	last := trigger.Status.LastScheduleTime
	editTrigger(h, trigger, api.ReasonSuspended, func() {
		trigger.Annotations = map[string]string{api.AnnotationFire: "by-hand", api.AnnotationFireBody: "status 418"}
	})
	awaitTriggerStatus(h, trigger, "the outcome of firing", func(s v1alpha1.TriggerStatus) bool { return s.LastFire != nil })
	if got := trigger.Status; got.LastFire.EventID != "by-hand" || got.LastFire.StatusCode != http.StatusTeapot || !got.LastScheduleTime.Equal(last) {
		t.Errorf("got %+v and the tick %v, want the function's refusal and no tick after %v", got.LastFire, got.LastScheduleTime, last)
	}
}

// resumeSchedule starts a trigger that has had no function since before its tick at next.
func resumeSchedule(h *harness.Harness, inbox harness.Inbox, name string, next time.Time, schedule v1alpha1.ScheduleTrigger) *v1alpha1.Trigger {
	trigger := inbox.NewTrigger(name, v1alpha1.TriggerSpec{Schedule: &schedule})
	function := trigger.Spec.Function
	trigger.Spec.Function = "absent"
	h.Create(trigger)
	h.AwaitReason(trigger, api.ReasonFunctionNotFound)
	rewindTrigger(h, trigger, api.ReasonFunctionNotFound, func(s *v1alpha1.TriggerStatus) { s.NextScheduleTime = &metav1.Time{Time: next} })
	editTrigger(h, trigger, api.ReasonReady, func() { trigger.Spec.Function = function })
	return trigger
}

// A daily schedule in another time zone comes back after three days without its function.
func testMissedTicks(t *testing.T, h *harness.Harness, inbox harness.Inbox) {
	const day = 24 * time.Hour
	latest := time.Now().Add(-day / 2).Truncate(time.Minute)
	local := latest.In(time.FixedZone("Kathmandu", (5*60+45)*60))
	resume := func(rule v1alpha1.MissedTicks) *v1alpha1.Trigger {
		trigger := resumeSchedule(h, inbox, "missed-"+string(rule), latest.Add(-2*day),
			v1alpha1.ScheduleTrigger{Cron: local.Format("4 15 * * *"), TimeZone: "Asia/Kathmandu", Missed: rule})
		awaitTriggerStatus(h, trigger, "the gap, and the next tick", func(s v1alpha1.TriggerStatus) bool {
			return s.LastError != nil && s.LastError.Reason == string(api.ReasonTickSkipped) &&
				s.NextScheduleTime != nil && s.NextScheduleTime.Time.Equal(latest.Add(day))
		})
		return trigger
	}
	skipping, catchingUp := resume(v1alpha1.MissedSkip), resume(v1alpha1.MissedLatest)
	want := latest.UTC().Format(time.RFC3339)
	if calls := inbox.Await(catchingUp, 1); len(calls) != 1 || calls[0].Header["ce-time"] != want {
		t.Errorf("got %v, want just the tick at %s", calls, want)
	}
	if calls := inbox.From(skipping); len(calls) > 0 {
		t.Errorf("a schedule that skips what it missed fired %v", calls)
	}
}

// The node's clock cannot be set, so yearly schedules catch up on the nights when the clocks last changed.
// In both zones they skip or repeat 02:30, and between them they have gone each way in the last 300 days.
func testDaylightSaving(t *testing.T, h *harness.Harness, inbox harness.Inbox) {
	wentBack := map[bool]bool{}
	for _, name := range []string{"Europe/Paris", "Australia/Sydney"} {
		zone, err := time.LoadLocation(name)
		h.Must(err)
		for at := time.Now().Truncate(time.Hour).In(zone); time.Since(at) < 300*24*time.Hour; at = at.Add(-time.Hour) {
			if at.IsDST() == at.Add(-time.Second).IsDST() {
				continue
			}
			want, back := at, !at.IsDST() // A time that is skipped fires as the clocks jump.
			wentBack[back] = true
			if back {
				want = at.Add(-30 * time.Minute) // One that is repeated fires the first time.
			}
			yearBefore := time.Date(at.Year()-1, at.Month(), at.Day(), 2, 30, 0, 0, zone)
			trigger := resumeSchedule(h, inbox, fmt.Sprint("clocks-", at.Unix()), yearBefore,
				v1alpha1.ScheduleTrigger{Cron: fmt.Sprintf("30 2 %d %d *", at.Day(), at.Month()), TimeZone: name})
			if calls := inbox.Await(trigger, 1); len(calls) != 1 || calls[0].Header["ce-time"] != want.UTC().Format(time.RFC3339) {
				t.Errorf("%s: got %v, want just the tick at %s", name, calls, want)
			}
		}
	}
	if len(wentBack) != 2 {
		t.Error("the clocks have not gone both ways")
	}
}

func testQueuedTicks(t *testing.T, h *harness.Harness, _ harness.Inbox) {
	calls, release := heldFunction(t, h, "queued", `context.headers["Ce-Time"]`)
	trigger := &v1alpha1.Trigger{ObjectMeta: metav1.ObjectMeta{Name: "queued"}, Spec: v1alpha1.TriggerSpec{
		Function: "queued", Schedule: &v1alpha1.ScheduleTrigger{Cron: "* * * * * *", Overlap: v1alpha1.OverlapQueue},
	}}
	h.Create(trigger)
	defer h.Delete(trigger)
	first, err := time.Parse(time.RFC3339, calls.await(h, ""))
	h.Must(err)
	h.Eventually("more ticks are due than the queue holds", func() error {
		if got := calls.with(""); len(got) != 1 {
			t.Fatalf("the ticks %q overlap", got)
		}
		if due := time.Since(first) / time.Second; due < 13 {
			return fmt.Errorf("%d are", due)
		}
		return nil
	})
	released := time.Now()
	release()

	awaitTriggerStatus(h, trigger, "the dropped ticks, and a later delivery", func(s v1alpha1.TriggerStatus) bool {
		return s.LastError != nil && strings.Contains(s.LastError.Message, "more than 10 ticks were waiting") && len(calls.with("")) > 1
	})
	second, err := time.Parse(time.RFC3339, calls.with("")[1])
	h.Must(err)
	if waited := released.Sub(second); waited <= 0 || waited >= 10*time.Second {
		t.Errorf("the next tick had waited %s, want one of the latest ten", waited)
	}
}
