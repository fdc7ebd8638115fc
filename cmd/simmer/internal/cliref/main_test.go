package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"simmer.dev/simmer/cmd/simmer/internal/command"
	"simmer.dev/simmer/internal/testutil/manualtest"
)

// parse does what the CLI does with its arguments, short of running the command.
func parse(args []string, complete bool) error {
	cmd, rest, err := command.Tree().Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		// A sentence may name a flag without its value.
		if _, lacksValue := errors.AsType[*pflag.ValueRequiredError](err); errors.Is(err, pflag.ErrHelp) || lacksValue && !complete {
			return nil
		}
		return err
	}
	if !complete && cmd.Flags().NArg() == 0 {
		return nil
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
}

func TestParseRefusesMistakes(t *testing.T) {
	for _, line := range []string{"fuction list", "fn lits", "fn list --wide", "fn list -o xml", "options extra", "fn create a --code"} {
		if parse(strings.Fields(line), true) == nil {
			t.Errorf("simmer %s parses", line)
		}
	}
}

func checkScript(t *testing.T, where, script string, complete bool) (count int) {
	t.Helper()
	calls, err := manualtest.Calls(script)
	if err != nil {
		t.Errorf("%s: %v", where, err)
	}
	for _, words := range calls {
		if len(words) > 1 && slices.Equal(words[:2], []string{"kubectl", "simmer"}) {
			words = words[1:]
		}
		if words[0] != "simmer" {
			continue
		}
		count++
		if err := parse(words[1:], complete); err != nil {
			t.Errorf("%s: %s: %v", where, strings.Join(words, " "), err)
		}
	}
	return count
}

func TestCommandLinesInHelpParse(t *testing.T) {
	root := command.Tree()
	for _, cmd := range append(descendants(root), root) {
		if cmd.HasExample() && checkScript(t, cmd.CommandPath(), cmd.Example, true) == 0 {
			t.Errorf("the examples of %s never call simmer", cmd.CommandPath())
		}
	}
}

func TestCommandLinesInTheManualParse(t *testing.T) {
	count := 0
	for _, page := range manualtest.Pages(t) {
		for _, block := range page.Blocks {
			count += checkScript(t, block.Where, block.Script(), true)
		}
		for _, span := range page.Spans {
			if strings.HasPrefix(span, "simmer ") {
				count += checkScript(t, page.Path, span, false)
			}
		}
	}
	if count == 0 {
		t.Error("found no command line")
	}
}
