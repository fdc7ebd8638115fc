// Package command holds the commands of the simmer CLI, one to a file.
package command

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"simmer.dev/simmer/cmd/simmer/internal/local"
	"simmer.dev/simmer/cmd/simmer/internal/terminal"
)

// kubectl runs a plugin, and asks for its completions, by these names.
const (
	plugin          = "kubectl-simmer"
	pluginCompleter = "kubectl_complete-simmer"
)

const defaultSystemNamespace = "simmer-system"

// Run runs a command line, which starts with the program's path, and returns its exit code.
func Run(ctx context.Context, line []string, streams genericiooptions.IOStreams) int {
	a, args := newApp(streams), line[1:]
	if len(args) > 0 && args[0] == execLoaderName {
		return local.ExecLoader(args[1:])
	}
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(line[0])), ".exe") {
	case plugin:
		a.program = "kubectl simmer"
	case pluginCompleter:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return a.run(ctx, args)
}

// Tree returns every command, for the manual to describe. What they print is discarded.
func Tree() *cobra.Command {
	return newApp(genericiooptions.NewTestIOStreamsDiscard()).rootCommand()
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return cmp.Or(checkRepeats(cmd, args), a.checkNamespace()) }
	// Cobra answers --help before it looks at the arguments.
	var mistyped error
	printHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		mistyped = mistypedCommand(cmd)
		if mistyped == nil {
			printHelp(cmd, args)
		}
	})
	cmd, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, mistyped)
	if err == nil {
		return 0
	}
	a.complain(terminal.Red, "error:", a.explain(err).Error())
	code := exitCodeOf(err)
	if code == exitUsage {
		fmt.Fprintf(a.stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	return int(code)
}

func (a *app) rootCommand() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "simmer",
		Short: "Run functions on warm pools of Kubernetes pods",
		Example: `  # Make a pool, put a function on it and call it
  simmer env create python --image python:3.13-slim --runtime python
  simmer function create hello --env python --code hello.py --route /hello
  simmer function invoke hello`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}, a.optionsCommand())
	addCommands(root, "Write functions", a.initCommand(), a.runCommand(), a.devCommand())
	addCommands(root, "Manage resources", a.functionCommand(), a.routeCommand(), a.triggerCommand(), a.envCommand())
	addCommands(root, "See what runs", a.logsCommand(), a.topCommand())
	addCommands(root, "Work with manifests", a.injectCommand(), a.migrateCommand(), a.krmCommand())
	addCommands(root, "Operate Simmer", a.installCommand(), a.uninstallCommand(), a.checkCommand(), a.versionCommand())
	// Without cobra's -v, which to kubectl means something else.
	root.Flags().Bool("version", false, "Print the version of this program")
	root.Version = versionLine()
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)

	// The rarer connection flags would bury each command's own.
	a.connection.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&a.systemNamespace, "simmer-namespace", defaultSystemNamespace, "Namespace in which Simmer is installed")
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	addBuiltInCommands(root)
	a.completeFlags(root)
	a.nameProgram(root)
	return root
}

// addCommands adds commands to root, under a heading of its help page.
func addCommands(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}

// everyCommand returns cmd and all the commands below it.
func everyCommand(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		commands = append(commands, everyCommand(child)...)
	}
	return commands
}

// checkNamespace is needed where no server will see the namespace, as in a manifest.
func (a *app) checkNamespace() error {
	if name := *a.connection.Namespace; name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return usagef(`%q is not a valid namespace: use up to 63 lower-case letters, digits and "-"`, name)
	}
	return nil
}
