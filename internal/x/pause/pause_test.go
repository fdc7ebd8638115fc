package pause

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPauseEndsOnTimeOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, step := range []struct {
			asked, takes time.Duration
			goesOn       bool
		}{
			{time.Second, time.Second, true},
			{-time.Second, 0, true},
			{time.Hour, 59 * time.Second, false},
			{0, 0, false},
		} {
			began := time.Now()
			if goesOn := For(ctx, step.asked); goesOn != step.goesOn || time.Since(began) != step.takes {
				t.Errorf("For(%s) = %t after %s, want %t after %s", step.asked, goesOn, time.Since(began), step.goesOn, step.takes)
			}
		}
	})
}
