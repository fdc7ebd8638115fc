package function

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/internal/x/prose"
	"simmer.dev/simmer/runtimes/exec/shellword"
)

// EntryFlags are the flags that say what a function runs. An empty value removes a setting.
type EntryFlags struct {
	set                         *pflag.FlagSet
	handler, interfaceName, run string
}

// AddTo adds the flags to set.
func (f *EntryFlags) AddTo(set *pflag.FlagSet) {
	f.set = set
	set.StringVar(&f.handler, "handler", "", "Entry point, such as hello.main, if there is no obvious one")
	set.StringVar(&f.interfaceName, "interface", "", "How the entry point is called, if its shape does not tell: "+prose.List(api.Interfaces(), "or"))
	set.StringVar(&f.run, "command", "", "`COMMAND` that starts a server on $PORT, in place of a handler; with a shell's syntax, sh runs it")
}

// Check refuses an interface that does not exist.
func (f *EntryFlags) Check() error {
	if f.interfaceName != "" && !slices.Contains(api.Interfaces(), f.interfaceName) {
		return clierr.Usagef("--interface must be %s", prose.List(api.Interfaces(), "or"))
	}
	return nil
}

// ApplyTo sets the fields whose flags were given.
func (f *EntryFlags) ApplyTo(spec *v1alpha1.FunctionSpec) {
	cli.SetIfGiven(f.set, "handler", &spec.Handler, f.handler)
	cli.SetIfGiven(f.set, "interface", &spec.Interface, v1alpha1.Interface(f.interfaceName))
	cli.SetIfGiven(f.set, "command", &spec.Command, SplitServerCommand(f.run))
}

// podVariable is $(NAME) as a pod's command has it. No program has such a name, so it is not the shell's.
var podVariable = regexp.MustCompile(`\$\(([A-Z_][A-Z0-9_]*)\)`)

// SplitServerCommand returns the spec.command for a line that a user typed.
func SplitServerCommand(line string) []string {
	if _, ok := shellword.SplitWithPort(podVariable.ReplaceAllString(line, "0")); ok {
		return strings.Fields(line)
	}
	// The shell looks the variables up, so that it does not parse their values. Any other $$ or $(...) is its own.
	line = podVariable.ReplaceAllString(line, "$${$1}")
	return []string{"sh", "-c", strings.NewReplacer("$$", "$$$$", "$(", "$$(").Replace(line)}
}
