package memlimit

import (
	"testing"
	"testing/fstest"
)

func TestLimitIsReadFromEitherCgroup(t *testing.T) {
	for _, test := range []struct {
		file, text string
		want       int64
	}{
		{"memory.max", "1000000\n", 1000000},
		{"memory/memory.limit_in_bytes", "1000000\n", 1000000},
		{"memory.max", "max\n", 0},
		{"memory/memory.limit_in_bytes", "9223372036854771712\n", 0},
		{"cpu.max", "1000000\n", 0},
	} {
		got, ok := limitIn(fstest.MapFS{test.file: {Data: []byte(test.text)}})
		if ok != (test.want > 0) || ok && got != test.want {
			t.Errorf("with %q in %s the limit is %d (%t), want %d", test.text, test.file, got, ok, test.want)
		}
	}
}

func TestLimitLeavesHeadroomInTheContainer(t *testing.T) {
	if got := runtimeShare(1000000); got != 850000 {
		t.Errorf("of 1000000 bytes the runtime gets %d, want 850000", got)
	}
}

func TestBudgetsGrowWithEachWholeGiB(t *testing.T) {
	for container, want := range map[string]int{"268435456": 1, "1073741824": 1, "2147483648": 2, "5000000000": 4, "9223372036854771712": 1} {
		limit, _ := limitIn(fstest.MapFS{"memory.max": {Data: []byte(container)}})
		if got := scaleFor(runtimeShare(limit)); got != want {
			t.Errorf("in a container of %s bytes the scale is %d, want %d", container, got, want)
		}
	}
}
