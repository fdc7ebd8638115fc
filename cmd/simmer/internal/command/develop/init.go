package develop

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/project"
	"simmer.dev/simmer/cmd/simmer/internal/scaffold"
	"simmer.dev/simmer/internal/x/prose"
	"simmer.dev/simmer/runtimes"
)

// NewInitCommand returns simmer init.
func NewInitCommand(a *cli.App) *cobra.Command {
	var runtime, template string
	cmd := &cobra.Command{
		Use:   "init [DIR] --template " + strings.Join(runtimes.TemplateNames(), "|"),
		Short: "Write a new function, with a test",
		Long: `Write a new function, with a test, a README and a .simmerignore.

DIR is by default the current folder, and is made if need be. No file is ever
overwritten: a README.md is kept, and any other that is in the way is an error.`,
		Example: `  # A Python function in the new folder hello
  simmer init hello --template python

  # A server in Go, in the current folder
  simmer init --template go`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return clierr.Usagef("expected one folder, but got %q", args)
			}
			template = cmp.Or(template, runtime)
			switch owner, _ := runtimes.LookupTemplate(template); {
			case template == "":
				return clierr.Usagef("give --template, as %s", prose.List(runtimes.TemplateNames(), "or"))
			case runtime != "" && runtime != owner.Name:
				return clierr.Usagef("the template %s is for the %s runtime; leave out --runtime", template, owner.Name)
			}
			return initProject(a, filepath.Clean(append(args, ".")[0]), template)
		},
	}
	cli.AddChoice(cmd, &template, "template", "", "Kind of project; exec gives a shell script", runtimes.TemplateNames()...)
	cli.AddRuntimeFlag(cmd, &runtime, "The same as --template, for a runtime's plain project")
	return cmd
}

func initProject(a *cli.App, dir, name string) error {
	written, err := scaffold.Write(dir, project.Name(dir), name)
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
	_, template := runtimes.LookupTemplate(name)
	if template.Setup != "" {
		fmt.Fprintf(a.Stderr, "In %s, '%s' installs the packages.\n", where, template.Setup)
	}
	fmt.Fprintf(a.Stderr, "In %s, 'simmer run' serves the function and '%s' tests it.\n", where, template.Test)
	return nil
}
