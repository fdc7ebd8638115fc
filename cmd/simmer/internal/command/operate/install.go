package operate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/install"
)

// installWaitTimeout leaves time to pull images and to provision a volume.
const installWaitTimeout = 5 * time.Minute

type installFlags struct {
	cli.WriteFlags
	install.Options
	registry, tag          string
	files, set, setStrings []string
}

// NewInstallCommand returns simmer install.
func NewInstallCommand(a *cli.App) *cobra.Command {
	var flags installFlags
	cmd := &cobra.Command{
		Use:   "install --registry REGISTRY",
		Short: "Put Simmer on the current cluster, or upgrade it",
		Long: `Put Simmer on the current cluster from the chart inside this program, and wait until it
works. The server checks every object before any is saved.

Run it again to upgrade, or to change a value. The values of the last install are
remembered, and what the new ones no longer ask for is deleted. The install is a Helm
release, so this command and helm can each carry on from the other.`,
		Example: `  simmer install --registry registry.example/team

  # Change values, and keep the others
  simmer install -f values.yaml --set router.replicas=3

  # Print the manifests, with no cluster
  simmer install --registry registry.example/team --dry-run -o yaml`,
		Args: cli.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runInstall(cmd.Context(), a, &flags) },
	}
	cmd.Flags().StringVar(&flags.registry, "registry", "", "Where Simmer's images were pushed; needed the first time")
	cmd.Flags().StringVar(&flags.tag, "tag", "", "The images' tag (default this program's version)")
	cmd.Flags().StringArrayVarP(&flags.files, "values", "f", nil, "YAML or JSON file of the chart's values, or - for standard input; may be repeated")
	cmd.Flags().StringArrayVar(&flags.set, "set", nil, "Set values, as Helm does: KEY=VALUE,...")
	cmd.Flags().StringArrayVar(&flags.setStrings, "set-string", nil, "Set values that stay text, even if they look like numbers")
	cmd.Flags().BoolVar(&flags.ResetValues, "reset-values", false, "Forget the values of the last install")
	cmd.Flags().BoolVar(&flags.AllowDowngrade, "allow-downgrade", false, "Go on even if the cluster has a later version")
	flags.AddDryRunTo(cmd)
	cli.AddChoice(cmd, &flags.Output, "output", "o", "With --dry-run=client, print the manifests in this format", cli.FormatJSON, cli.FormatYAML)
	flags.AddWaitTo(cmd, "Wait until Simmer works", installWaitTimeout)
	return cmd
}

func runInstall(ctx context.Context, a *cli.App, flags *installFlags) error {
	if flags.Output != "" && flags.DryRun != cluster.DryRunClient {
		return clierr.Usagef("--output prints manifests in place of installing them, so it needs --dry-run=client")
	}
	if strings.Contains(flags.registry, "://") {
		return clierr.Usagef("--registry takes no URL, but what comes before an image's name, such as registry.example/team")
	}
	values, err := readValues(a, flags)
	if err != nil {
		return err
	}
	if flags.DryRun == cluster.DryRunClient {
		err = printInstall(a, values, flags.Output)
	} else {
		err = applyInstall(ctx, a, values, flags)
	}
	if errors.Is(err, install.ErrNoRegistry) {
		return clierr.ExitUsage.Wrap(err)
	}
	return err
}

func readValues(a *cli.App, flags *installFlags) (install.Values, error) {
	var values install.Values
	for _, name := range flags.files {
		if err := readValuesFile(a, &values, name); err != nil {
			return values, err
		}
	}
	for _, settings := range flags.set {
		values.Set(settings)
	}
	for _, settings := range flags.setStrings {
		values.SetString(settings)
	}
	values.SetImages(flags.registry, flags.tag)
	return values, nil
}

func readValuesFile(a *cli.App, values *install.Values, name string) error {
	if name == "-" {
		return values.Read(a.Stdin, "standard input")
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return values.Read(file, name)
}

func printInstall(a *cli.App, values install.Values, output cli.Format) error {
	target, err := installTarget(a)
	if err != nil {
		return err
	}
	objects, err := target.Manifests(values)
	if err != nil {
		return err
	}
	if output == "" {
		for _, obj := range objects {
			fmt.Fprintf(a.Stdout, "%s %s%s\n", cluster.Ref(obj), cluster.Created, cluster.DryRunClient.Suffix())
		}
		return nil
	}
	documents := make([]map[string]any, len(objects))
	for i, obj := range objects {
		documents[i] = obj.Object
	}
	return a.PrintDocuments(output, documents)
}

func applyInstall(ctx context.Context, a *cli.App, values install.Values, flags *installFlags) error {
	cluster, err := connectToInstall(ctx, a, flags.DryRun)
	if err != nil {
		return err
	}
	installed, err := cluster.Install(ctx, values, flags.Options)
	if err != nil || !flags.ShouldWait() {
		return err
	}
	err = awaitNothingPending(ctx, a, "Simmer", flags.WaitTimeout, func(ctx context.Context) (string, error) { return cluster.Pending(ctx, installed) })
	if err != nil {
		return err
	}
	fmt.Fprintf(a.Stderr, "Simmer %s is ready. Next, make a pool: %s\n", cluster.Version,
		a.Suggest("env create python --image python:3.13-slim --runtime python"))
	return nil
}

func installTarget(a *cli.App) (install.Target, error) {
	// To Helm, -n says where to install. Ignoring it would surprise, and so would obeying it here alone.
	if given := *a.KubeFlags.Namespace; given != "" && given != a.SystemNamespace {
		return install.Target{}, clierr.Usagef("-n chooses the namespace of functions; for Simmer's own, pass --simmer-namespace %s", given)
	}
	return install.Target{Namespace: a.SystemNamespace, Version: a.Version}, nil
}

func connectToInstall(ctx context.Context, a *cli.App, mode cluster.DryRun) (*install.Cluster, error) {
	target, err := installTarget(a)
	if err != nil {
		return nil, err
	}
	if err := a.Connect(); err != nil {
		return nil, err
	}
	installation := &install.Cluster{
		Target: target, Client: a.Client, DryRun: mode != cluster.DryRunNone, Warn: a.Warn,
		Report: func(object string, outcome install.Outcome) {
			fmt.Fprintf(a.Stdout, "%s %s%s\n", object, outcome, mode.Suffix())
		},
	}
	if err := installation.Connect(ctx, a.Config); err != nil {
		return nil, err
	}
	return installation, nil
}

// awaitNothingPending waits until pending has nothing more to name.
func awaitNothingPending(ctx context.Context, a *cli.App, what string, timeout time.Duration, pending func(context.Context) (string, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := a.Await(ctx, what, func(ctx context.Context) (cluster.State, error) {
		message, err := pending(ctx)
		if message == "" && err == nil {
			return cluster.State{Reason: api.ReasonReady}, nil
		}
		return cluster.State{Message: message}, err
	})
	return err
}
