package function_test

import (
	"slices"
	"testing"

	"simmer.dev/simmer/cmd/simmer/internal/command/function"
	"simmer.dev/simmer/runtimes/exec/program"
)

func TestTypedCommandGetsItsVariables(t *testing.T) {
	for line, want := range map[string][]string{
		"serve -p $PORT":              {"serve", "-p", "80"},
		"serve -p $(PORT) $(GREET_1)": {"serve", "-p", "80", "a; b"},
		"cd www && serve $(GREET_1)":  {"sh", "-c", "cd www && serve ${GREET_1}"},
		"serve -w $(nproc) --pid $$":  {"sh", "-c", "serve -w $(nproc) --pid $$"},
	} {
		if got := program.ExpandArgs(function.SplitServerCommand(line), []string{"PORT=80", "GREET_1=a; b", "nproc=no"}); !slices.Equal(got, want) {
			t.Errorf("%s runs %q, want %q", line, got, want)
		}
	}
}
