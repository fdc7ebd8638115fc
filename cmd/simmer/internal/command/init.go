package command

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/cmd/simmer/internal/project"
	"simmer.dev/simmer/cmd/simmer/internal/scaffold"
)

func (a *app) initCommand() *cobra.Command {
	var runtime string
	cmd := &cobra.Command{
		Use:   "init [DIR] --runtime python|node|exec",
		Short: "Write a new function, with a test",
		Long: `Write a new function, with a test, a README and a .simmerignore.

DIR is by default the current folder, and is made if need be. No file is ever
overwritten: a README.md is kept, and any other that is in the way is an error.`,
		Example: `  # A Python function in the new folder hello
  simmer init hello --runtime python

  # A shell script in the current folder
  simmer init --runtime exec`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usagef("expected one folder, but got %q", args)
			}
			if err := required(cmd.Flags(), "runtime"); err != nil {
				return err
			}
			return a.initProject(filepath.Clean(append(args, ".")[0]), runtime)
		},
	}
	addRuntimeFlag(cmd, &runtime, "Language of the function; exec gives a shell script")
	return cmd
}

func (a *app) initProject(dir, runtime string) error {
	written, err := scaffold.Write(dir, project.Name(dir), runtime)
	if err != nil {
		return err
	}
	for _, file := range written {
		fmt.Fprintln(a.stdout, file, "created")
	}
	where := "this folder"
	if dir != "." {
		where = dir
	}
	fmt.Fprintf(a.stderr, "In %s, 'simmer run' serves the function and '%s' tests it.\n", where, scaffold.TestCommand(runtime))
	return nil
}
