// Package command assembles the simmer CLI from its groups of commands.
package command

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/command/develop"
	"simmer.dev/simmer/cmd/simmer/internal/command/env"
	"simmer.dev/simmer/cmd/simmer/internal/command/function"
	"simmer.dev/simmer/cmd/simmer/internal/command/manifests"
	"simmer.dev/simmer/cmd/simmer/internal/command/observe"
	"simmer.dev/simmer/cmd/simmer/internal/command/operate"
	"simmer.dev/simmer/cmd/simmer/internal/command/route"
	"simmer.dev/simmer/cmd/simmer/internal/command/trigger"
	"simmer.dev/simmer/cmd/simmer/internal/local"
)

// Run runs a command line, which starts with the program's path, and returns its exit code.
func Run(ctx context.Context, line []string, streams genericiooptions.IOStreams) int {
	args := line[1:]
	if len(args) > 0 && args[0] == develop.SupervisorName {
		return local.Supervise(args[1:])
	}
	a := cli.NewApp(streams, Version())
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(line[0])), ".exe") {
	case cli.Plugin:
		a.Program = "kubectl simmer"
	case cli.PluginCompleter:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return a.Execute(ctx, New(a), args)
}

// Tree returns every command, for the manual to describe. What they print is discarded.
func Tree() *cobra.Command {
	return New(cli.NewApp(genericiooptions.NewTestIOStreamsDiscard(), Version()))
}

// New returns the root command.
func New(a *cli.App) *cobra.Command {
	root := cli.Group(&cobra.Command{
		Use:   "simmer",
		Short: "Run functions on warm pools of Kubernetes pods",
		Example: `  # Make a pool, put a function on it and call it
  simmer env create python --image python:3.13-slim --runtime python
  simmer function create hello --env python --code hello.py --route /hello
  simmer function invoke hello`,
	})
	addCommands(root, "Write functions", develop.NewInitCommand(a), develop.NewRunCommand(a), develop.NewDevCommand(a))
	addCommands(root, "Manage resources", function.NewCommand(a), route.NewCommand(a), trigger.NewCommand(a), env.NewCommand(a))
	addCommands(root, "See what runs", observe.NewLogsCommand(a), observe.NewTopCommand(a))
	addCommands(root, "Work with manifests", manifests.NewInjectCommand(a), manifests.NewMigrateCommand(a), manifests.NewKRMCommand(a))
	addCommands(root, "Operate Simmer", operate.NewInstallCommand(a), operate.NewUninstallCommand(a), operate.NewCheckCommand(a), newVersionCommand(a))
	// Without cobra's -v, which to kubectl means something else.
	root.Flags().Bool("version", false, "Print the version of this program")
	root.Version = versionLine()
	root.SetVersionTemplate("{{.Version}}\n")
	a.FinishRoot(root)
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
