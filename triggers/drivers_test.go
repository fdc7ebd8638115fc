package triggers

import (
	"testing"

	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

func TestEveryKindHasADriver(t *testing.T) {
	all := drivers(nil, nil, nil, &egress.Dialer{})
	for _, kind := range triggerspec.Kinds {
		if all[kind.Name].NewSource == nil {
			t.Errorf("the kind %s has no driver", kind.Name)
		}
	}
	if len(all) != len(triggerspec.Kinds) {
		t.Errorf("got %d drivers for %d kinds", len(all), len(triggerspec.Kinds))
	}
}
