package netprobe

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALastingDifferenceBetweenThePortsIsEnforcement(t *testing.T) {
	type span struct{ from, until time.Duration }
	always, never := span{0, time.Hour}, span{}
	for name, test := range map[string]struct {
		allowed span
		denied  []span
		want    error
	}{
		"enforced":                    {allowed: always},
		"rules that come late":        {allowed: always, denied: []span{{0, ruleDelay - time.Second}}},
		"closed until the rules are":  {allowed: span{10 * time.Second, time.Hour}},
		"not enforced":                {always, []span{always}, ErrNotEnforced},
		"a listener that starts late": {span{10 * time.Second, time.Hour}, []span{{10 * time.Second, time.Hour}}, ErrNotEnforced},
		"a lost packet":               {always, []span{{interval, time.Hour}}, ErrNotEnforced},
		"no network":                  {never, nil, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			err := compare(t.Context(), func(port int) bool {
				for _, open := range map[int][]span{AllowedPort: {test.allowed}, DeniedPort: test.denied}[port] {
					if now := time.Since(start); open.from <= now && now < open.until {
						return true
					}
				}
				return false
			})
			if !errors.Is(err, test.want) {
				t.Errorf("%s: got %v, want %v", name, err, test.want)
			}
		})
	}
}
