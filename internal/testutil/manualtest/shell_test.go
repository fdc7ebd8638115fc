package manualtest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestConsoleBlockSplitsIntoSteps(t *testing.T) {
	got := Block{Language: "console", Text: "$ cd shop\n$ echo \\\n  a\na\n"}.Steps()
	if diff := cmp.Diff([]Step{{Command: "cd shop\n"}, {Command: "echo \\\n  a\n", Output: "a\n"}}, got); diff != "" {
		t.Errorf("steps (-want +got):\n%s", diff)
	}
}

func TestShownOutputStandsOnlyForWhatVaries(t *testing.T) {
	for _, test := range []struct {
		shown, printed string
		want           bool
	}{
		{"web-5d8f7c9b64-x2k9p   1/1   3s\n", "web-79c6b5d4f-q7w2z 1/1 1m2s\n", true},
		{"web-5d8f7c9b64-x2k9p   1/1   3s\n", "web-79c6b5d4f-q7w2z 0/1 3s\n", false},
		{"a\n...\nd\n", "a\nb\nc\nd\n", true},
		{"a\n...\nd\n", "a\nd\n", true},
		{"a\n...\nd\n", "a\nb\n", false},
		{"a\n", "a\nb\n", false},
		{"", "Warning: late\n", false},
	} {
		if got := (Step{Output: test.shown}).Shows(test.printed); got != test.want {
			t.Errorf("%q shows %q: got %t, want %t", test.shown, test.printed, got, test.want)
		}
	}
}
