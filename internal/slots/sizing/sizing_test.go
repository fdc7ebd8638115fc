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
		after        time.Duration
		active, want int
	}{{59 * time.Second, 0, 4}, {time.Minute, 0, 3}, {time.Hour, 2, 2}, {time.Hour, 0, 1}} {
		due := func(at time.Time) bool { return !start.Add(step.after).Before(at) }
		if got := history.Keep(limits, step.active, due); got != step.want {
			t.Errorf("after %s with %d calls: got %d instances, want %d", step.after, step.active, got, step.want)
		}
	}
}

func TestShortageLastsWhileCallsWaitForMissingInstances(t *testing.T) {
	var history History
	history.Shortage(2, 1, 1, start)
	if since, short := history.Shortage(3, 1, 2, start.Add(time.Second)); !short || !since.Equal(start) {
		t.Errorf("got %v and %v, want a shortage since the first call waited", since, short)
	}
	if _, short := history.Shortage(3, 3, 2, start); short {
		t.Error("there is a shortage with every instance there")
	}
	if _, short := history.Shortage(3, 1, 0, start); short {
		t.Error("there is a shortage with no call waiting")
	}
}
