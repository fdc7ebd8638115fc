// Package command holds the commands of the simmer CLI, one to a file.
package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Run runs the command that args name and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	return newApp(streams).run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(a.stderr, "error:", explain(err))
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
	addCommands(root, "Write functions", a.developCommands()...)
	addCommands(root, "Manage resources", a.functionCommand(), a.routeCommand(), a.triggerCommand(), a.envCommand())
	addCommands(root, "See what runs", a.observeCommands()...)
	addCommands(root, "Work with manifests", a.injectCommand(), a.migrateCommand(), a.krmCommand())
	addCommands(root, "Operate Simmer", a.operateCommands()...)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)

	// The rarer connection flags would bury each command's own.
	a.connection.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&a.systemNamespace, "simmer-namespace", "simmer-system", "Namespace in which Simmer is installed, for uploads, checks and the port-forward to a router")
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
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

func (a *app) optionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "options",
		Short:   "List the connection flags, most of which are kubectl's",
		Example: "  simmer options",
		Args:    noArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			flags := cmd.Root().PersistentFlags()
			flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
			fmt.Fprint(a.stdout, flags.FlagUsages())
		},
	}
}
