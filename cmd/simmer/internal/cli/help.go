package cli

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// completionExamples has an entry for each shell that cobra can complete in.
var completionExamples = map[string]string{
	"bash":       "  source <(simmer completion bash)",
	"zsh":        "  source <(simmer completion zsh)",
	"fish":       "  simmer completion fish | source",
	"powershell": "  simmer completion powershell | Out-String | Invoke-Expression",
}

// addBuiltInCommands adds cobra's own commands, with the examples and the exit codes of all the others.
func addBuiltInCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Long = "Print the help page of any command."
	help.Example = "  simmer help function create"
	help.Args = func(_ *cobra.Command, args []string) error {
		if topic, rest, _ := root.Find(args); len(rest) > 0 {
			return unknownCommand(topic, rest)
		}
		return nil
	}

	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	Group(completion)
	completion.Short = "Print a script that completes commands, flags and names in a shell"
	completion.Long = completion.Short + `.

As a plugin, the program is completed by kubectl's own script, given a link to it
on the PATH that is named ` + PluginCompleter + "."
	completion.Example = completionExamples["bash"]
	for _, shell := range completion.Commands() {
		shell.Example, shell.Args = completionExamples[shell.Name()], NoArgs
	}
}

func (a *App) newOptionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "options",
		Short:   "List the connection flags, most of which are kubectl's",
		Example: "  simmer options",
		Args:    NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			flags := cmd.Root().PersistentFlags()
			flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
			fmt.Fprint(a.Stdout, flags.FlagUsages())
		},
	}
}

// programInText matches the program's name where it starts a command line, and what comes before it.
var programInText = regexp.MustCompile(`(?m)(^ *|[|&;] |['("])simmer ([a-z])`)

// asTyped rewrites the command lines in text for the way in which the user runs this program.
func (a *App) asTyped(text string) string {
	return programInText.ReplaceAllString(text, "${1}"+a.Program+" $2")
}

// nameProgram does that to every help page.
func (a *App) nameProgram(root *cobra.Command) {
	if a.Program == root.Name() {
		return
	}
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: a.Program}
	for _, cmd := range everyCommand(root) {
		cmd.Long, cmd.Example = a.asTyped(cmd.Long), a.asTyped(cmd.Example)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Usage = a.asTyped(flag.Usage) })
	}
}
