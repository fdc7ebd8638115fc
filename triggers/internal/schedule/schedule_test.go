package schedule

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed/feedtest"
)

// The tests run on synctest's clock, which starts at the turn of 2000 and moves only when all wait.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func newTrigger(spec v1alpha1.ScheduleTrigger) *v1alpha1.Trigger {
	return &v1alpha1.Trigger{
		ObjectMeta: metav1.ObjectMeta{Name: "report", UID: "uid", Generation: 1, CreationTimestamp: metav1.Now()},
		Spec:       v1alpha1.TriggerSpec{Schedule: &spec},
	}
}

func runFor(t *testing.T, d time.Duration, tm *timer, trigger *v1alpha1.Trigger, sink *feedtest.Sink) {
	stop := sink.Start(t.Context(), trigger, tm.Run)
	time.Sleep(d)
	stop()
	t.Cleanup(tm.Wait)
	synctest.Wait()
}

func taking(d time.Duration) *feedtest.Sink {
	return &feedtest.Sink{Function: func(context.Context, delivery.Event) delivery.Result {
		time.Sleep(d)
		return delivery.Result{}
	}}
}

// wantTicks compares the ticks that fired, as seconds since the epoch.
func wantTicks(t *testing.T, sink *feedtest.Sink, want ...int) {
	t.Helper()
	var got []int
	for _, event := range sink.Seen().Events {
		got = append(got, int(event.Time.Sub(epoch).Seconds()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the ticks %v, want %v", got, want)
	}
}

func wantWarning(t *testing.T, sink *feedtest.Sink, want string) {
	t.Helper()
	if got := strings.Join(sink.Seen().Warnings, "\n"); !strings.Contains(got, want) || (want == "") != (got == "") {
		t.Errorf("got the warnings %q, want %q", got, want)
	}
}

func TestTickCarriesItsTimeAndBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := &feedtest.Sink{}
		runFor(t, 90*time.Second, newTimer(newOverlaps()), newTrigger(v1alpha1.ScheduleTrigger{Cron: "* * * * *", Body: `{"a":1}`}), sink)
		want := []delivery.Event{{
			ID: "uid-946684860", Type: "dev.simmer.schedule.tick", Time: epoch.Add(time.Minute), Body: []byte(`{"a":1}`),
			Header: map[string][]string{"Content-Type": {"application/json"}, "X-Fission-Timer-Name": {"report"}},
		}}
		if diff := cmp.Diff(want, sink.Seen().Events); diff != "" {
			t.Errorf("events (-want +got):\n%s", diff)
		}
	})
}

func TestOverlap(t *testing.T) {
	for overlap, tc := range map[v1alpha1.Overlap]struct {
		ticks   []int
		warning string
	}{
		v1alpha1.OverlapSkip:  {[]int{10, 40, 70}, "TickSkipped: the tick at 2000-01-01T00:00:20Z found earlier calls still running"},
		v1alpha1.OverlapAllow: {[]int{10, 20, 30, 40, 50, 60, 70, 80}, ""},
		v1alpha1.OverlapQueue: {[]int{10, 20, 30, 40}, ""},
	} {
		t.Run(string(overlap), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sink, spec := taking(24*time.Second), v1alpha1.ScheduleTrigger{Cron: "@every 10s", Overlap: overlap, Missed: v1alpha1.MissedSkip}
				runFor(t, 85*time.Second, newTimer(newOverlaps()), newTrigger(spec), sink)
				wantTicks(t, sink, tc.ticks...)
				wantWarning(t, sink, tc.warning)
			})
		})
	}
}

func TestOverlapIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		allowing, queueing := taking(time.Hour), taking(100500*time.Millisecond)
		runFor(t, 110*time.Second, newTimer(newOverlaps()), newTrigger(v1alpha1.ScheduleTrigger{Cron: "@every 1s", Overlap: v1alpha1.OverlapQueue}), queueing)
		wantTicks(t, queueing, 1, 92)
		wantWarning(t, queueing, "more than 10 ticks were waiting")
		runFor(t, 200*time.Second, newTimer(newOverlaps()), newTrigger(v1alpha1.ScheduleTrigger{Cron: "@every 1s", Overlap: v1alpha1.OverlapAllow}), allowing)
		if got := len(allowing.Seen().Events); got != maxRunning {
			t.Errorf("got %d calls at once, want %d", got, maxRunning)
		}
	})
}

func TestSchedulesOfANamespaceShareABudgetOfOverlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		overlaps, sink := newOverlaps(), taking(3500*time.Millisecond)
		overlaps.TryAcquire("", namespaceOverlaps-1)
		runFor(t, 6200*time.Millisecond, newTimer(overlaps), newTrigger(v1alpha1.ScheduleTrigger{Cron: "@every 1s", Overlap: v1alpha1.OverlapAllow}), sink)
		wantTicks(t, sink, 1, 2, 6)
		wantWarning(t, sink, "as many calls overlapping as this namespace may have")
	})
}

func TestMissedTicks(t *testing.T) {
	for missed, want := range map[v1alpha1.MissedTicks][]int{"": {60, 240, 300}, v1alpha1.MissedSkip: {60, 300}} {
		synctest.Test(t, func(t *testing.T) {
			sink, trigger := &feedtest.Sink{}, newTrigger(v1alpha1.ScheduleTrigger{Cron: "* * * * *", Missed: missed})
			runFor(t, 90*time.Second, newTimer(newOverlaps()), trigger, sink)
			time.Sleep(3 * time.Minute)
			runFor(t, time.Minute, newTimer(newOverlaps()), trigger, sink)
			wantTicks(t, sink, want...)
			wantWarning(t, sink, "the ticks from 2000-01-01T00:02:00Z to before 2000-01-01T00:04:00Z passed while none could fire")
		})
	}
}

func TestTickBetweenCreationAndTheFirstLeaderIsMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, trigger := &feedtest.Sink{}, newTrigger(v1alpha1.ScheduleTrigger{Cron: "* * * * *"})
		time.Sleep(90 * time.Second)
		runFor(t, time.Second, newTimer(newOverlaps()), trigger, sink)
		wantTicks(t, sink, 60)
	})
}

func TestTickOfACrashedLeaderIsReportedAndNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, trigger := &feedtest.Sink{}, newTrigger(v1alpha1.ScheduleTrigger{Cron: "@daily"})
		time.Sleep(24 * time.Hour)
		if err := recordTick(t.Context(), sink, time.Now(), time.Now().AddDate(0, 0, 1)); err != nil {
			t.Fatal(err)
		}
		runFor(t, time.Hour, newTimer(newOverlaps()), trigger, sink)
		wantTicks(t, sink)
		wantWarning(t, sink, "Interrupted: the last leader stopped before it recorded how the tick at 2000-01-02T00:00:00Z went")
	})
}

func TestEditNeitherFiresThePastNorOverlapsACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, tm := taking(100*time.Second), newTimer(newOverlaps())
		runFor(t, 3630*time.Second, tm, newTrigger(v1alpha1.ScheduleTrigger{Cron: "@hourly"}), sink)
		runFor(t, 100*time.Second, tm, newTrigger(v1alpha1.ScheduleTrigger{Cron: "*/20 * * * * *", Overlap: v1alpha1.OverlapQueue}), sink)
		wantTicks(t, sink, 3600, 3640)
		if got := sink.Seen().Backlog; got != 1 {
			t.Errorf("got %d calls at once, want 1", got)
		}
	})
}

func TestNightlyScheduleFiresOnceANightOverBothClockChanges(t *testing.T) {
	for cron, change := range map[string]time.Time{"30 2 * * *": epoch.AddDate(0, 3, 1), "30 1 * * *": epoch.AddDate(0, 9, 28)} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(change.AddDate(0, 0, -1)))
			sink := &feedtest.Sink{}
			runFor(t, 72*time.Hour, newTimer(newOverlaps()), newTrigger(v1alpha1.ScheduleTrigger{Cron: cron, TimeZone: "America/New_York"}), sink)
			var got []string
			for _, event := range sink.Seen().Events {
				got = append(got, event.Time.Format("Jan 2 15:04"))
			}
			want := map[string][]string{
				"30 2 * * *": {"Apr 1 07:30", "Apr 2 07:00", "Apr 3 06:30"},
				"30 1 * * *": {"Oct 28 05:30", "Oct 29 05:30", "Oct 30 06:30"},
			}[cron]
			if !slices.Equal(got, want) {
				t.Errorf("%s: got %q in UTC, want %q", cron, got, want)
			}
		})
	}
}
