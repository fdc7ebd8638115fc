package sizing

import (
	"testing"
	"time"
)

var start = time.Unix(1000, 0)

func TestInstancesAreRoundedUpAndCapped(t *testing.T) {
	limits := Limits{Concurrency: 4, Max: 3}
	for calls, want := range map[int]int{0: 0, 1: 1, 4: 1, 5: 2, 100: 3} {
		if got := limits.Instances(calls); got != want {
			t.Errorf("%d calls: got %d instances, want %d", calls, got, want)
		}
	}
}

func TestEachInstanceOutlastsItsOwnLastNeed(t *testing.T) {
	limits := Limits{Concurrency: 1, Min: 1, Max: 5, IdleTimeout: time.Minute}
	var history History
	history.Need(4, start)
	history.Need(3, start.Add(30*time.Second))
	for _, step := range []struct {
		after, next  time.Duration
		active, want int
	}{{59 * time.Second, time.Minute, 0, 4}, {time.Minute, 90 * time.Second, 0, 3}, {time.Hour, 0, 2, 2}, {time.Hour, 0, 0, 1}} {
		next := history.Expire(limits, step.active, start.Add(step.after))
		if next.IsZero() != (step.next == 0) || !next.IsZero() && next.Sub(start) != step.next {
			t.Errorf("after %s the next expiry is at %v, want it %s after the start", step.after, next, step.next)
		}
		if got := history.Keep(limits); got != step.want {
			t.Errorf("after %s with %d calls: got %d instances, want %d", step.after, step.active, got, step.want)
		}
	}
}

func TestShortageLastsWhileCallsWaitForMissingInstances(t *testing.T) {
	var history History
	history.TrackShortage(2, 1, 1, start)
	history.TrackShortage(3, 1, 2, start.Add(time.Second))
	if since, short := history.Shortage(); !short || !since.Equal(start) {
		t.Errorf("got %v and %v, want a shortage since the first call waited", since, short)
	}
	history.TrackShortage(3, 3, 2, start)
	if _, short := history.Shortage(); short {
		t.Error("there is a shortage with every instance there")
	}
	history.TrackShortage(3, 1, 0, start)
	if _, short := history.Shortage(); short {
		t.Error("there is a shortage with no call waiting")
	}
}
