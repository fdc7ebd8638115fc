package develop

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/project"
	"simmer.dev/simmer/cmd/simmer/internal/scaffold"
	"simmer.dev/simmer/runtimes"
)

// NewInitCommand returns simmer init.
func NewInitCommand(a *cli.App) *cobra.Command {
	var runtime string
	cmd := &cobra.Command{
		Use:   "init [DIR] --runtime " + strings.Join(runtimes.Names(), "|"),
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
				return clierr.Usagef("expected one folder, but got %q", args)
			}
			if err := cli.Required(cmd.Flags(), "runtime"); err != nil {
				return err
			}
			return initProject(a, filepath.Clean(append(args, ".")[0]), runtime)
		},
	}
	cli.AddRuntimeFlag(cmd, &runtime, "Language of the function; exec gives a shell script")
	return cmd
}

func initProject(a *cli.App, dir, runtime string) error {
	written, err := scaffold.Write(dir, project.Name(dir), runtime)
	if err != nil {
		return err
	}
	for _, file := range written {
		fmt.Fprintln(a.Stdout, file, "created")
	}
	where := "this folder"
	if dir != "." {
		where = dir
	}
	fmt.Fprintf(a.Stderr, "In %s, 'simmer run' serves the function and '%s' tests it.\n", where, scaffold.TestCommand(runtime))
	return nil
}
