// Package develop holds the commands for writing a function: init, run and dev.
package develop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/function"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/cmd/simmer/internal/project"
)

// devSuffix keeps the default name apart from that of the function that serves users.
const devSuffix = "-dev"

type devOptions struct {
	function.Options
	specFlags  *pflag.FlagSet
	path, name string
	port       int
	keep       bool
}

// NewDevCommand returns simmer dev.
func NewDevCommand(a *cli.App) *cobra.Command {
	var options devOptions
	cmd := &cobra.Command{
		Use:   "dev [PATH]",
		Short: "Run a function in the cluster, updating it on each save",
		Long: `Deploy the file or folder at PATH, and again each time it is saved. Print the
function's logs, and pass it the calls that reach a port on this machine.

A function that this command creates is kept loaded, and deleted when the command
ends. One that exists is updated, and stays as it was last saved.`,
		Example: `  # The current folder, on the namespace's pool for its language
  simmer dev

  # Choose the pool and the port, and take a variable from a Secret
  simmer dev ./shop --env python --port 9000 --env-from-secret DATABASE_URL=db/url

  # Work on a function that exists, with its settings
  simmer dev hello.py --name hello`,
		Args: func(_ *cobra.Command, args []string) error { return cli.NoArgs(nil, args[min(1, len(args)):]) },
		RunE: func(cmd *cobra.Command, args []string) error {
			options.path = append(args, ".")[0]
			return runDev(cmd.Context(), a, &options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.name, "name", "", "Name of the function (default: that of PATH, with "+devSuffix+" after it)")
	flags.IntVar(&options.port, "port", 8080, "Port on 127.0.0.1 that takes calls; 0 picks a free one")
	flags.BoolVar(&options.keep, "keep", false, "Leave a new function in the cluster, and do not keep it loaded")

	options.specFlags = options.AddSettingsTo(cmd)
	return cmd
}

func (o *devOptions) functionName() (string, error) {
	base := project.Name(o.path)
	name := cmp.Or(o.name, strings.TrimRight(base[:min(len(base), validation.DNS1123LabelMaxLength-len(devSuffix))], "-")+devSuffix)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", clierr.Usagef(`--name %q is not valid: use lower-case letters, digits and "-", with no "-" at either end`, name)
	}
	return name, cli.CheckLabelValue("the name", name)
}

// environmentFor returns the namespace's only pool for the code at path.
func environmentFor(ctx context.Context, a *cli.App, path string) (string, error) {
	const choose = "Choose a pool with --env."
	runtime, err := project.Runtime(ctx, path)
	if err != nil {
		return "", clierr.WithHint(err, choose)
	}
	pools, err := pool.List(ctx, a.Client, a.Namespace)
	if err != nil {
		return "", clierr.WithHint(err, choose)
	}
	var names []string
	for _, p := range pools {
		if slices.Contains(p.Runtimes, runtime) {
			names = append(names, p.Environment)
		}
	}
	switch len(names) {
	case 0:
		return "", clierr.WithHint(fmt.Errorf("namespace %s has no pool with the %s runtime", a.Namespace, runtime),
			"Make one with %s, or choose another with --env.", a.Suggest("env create %s --image IMAGE --runtime %s", runtime, runtime))
	case 1:
		return names[0], nil
	default:
		return "", clierr.Usagef("several pools have the %s runtime, so give --env: %s", runtime, strings.Join(names, ", "))
	}
}
