package backoff

import (
	"math"
	"testing"
	"time"
)

func TestDelayDoublesUpToItsMaxAndNeverOverflows(t *testing.T) {
	e := Exponential{Initial: time.Second, Max: 10 * time.Second}
	for failures, want := range map[int]time.Duration{
		0: time.Second, 1: time.Second, 2: 2 * time.Second, 4: 8 * time.Second,
		5: 10 * time.Second, 64: 10 * time.Second, math.MaxInt: 10 * time.Second,
	} {
		if got := e.Delay(failures); got != want {
			t.Errorf("Delay(%d) = %s, want %s", failures, got, want)
		}
	}
}
