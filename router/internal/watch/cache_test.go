package watch

import (
	"runtime/debug"
	"testing"
)

func TestBudgetsGrowWithTheMemoryLimit(t *testing.T) {
	const perGiB = 1 << 30 / 100 * 85
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(perGiB))
	usual := Budgets()
	debug.SetMemoryLimit(2 * perGiB)
	for i, got := range Budgets() {
		if got.Objects != 2*usual[i].Objects || got.Bytes != 2*usual[i].Bytes {
			t.Errorf("%T: 2 GiB has room for %d objects and %d bytes, want twice %d and %d", got.Kind, got.Objects, got.Bytes, usual[i].Objects, usual[i].Bytes)
		}
	}
}
