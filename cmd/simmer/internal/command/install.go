package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/install"
)

// installWaitTimeout leaves time to pull images and to provision a volume.
const installWaitTimeout = 5 * time.Minute

type installFlags struct {
	writeFlags
	install.Options
	registry, tag          string
	files, set, setStrings []string
}

func (a *app) installCommand() *cobra.Command {
	var flags installFlags
	cmd := &cobra.Command{
		Use:   "install --registry REGISTRY",
		Short: "Put Simmer on the current cluster, or upgrade it",
		Long: `Put Simmer on the current cluster from the chart inside this program, and wait until it
works. The server checks every object before any is saved.

Run it again to upgrade, or to change a value. The values of the last install are
remembered, and what the new ones no longer ask for is deleted. A Helm release is left
to Helm.`,
		Example: `  simmer install --registry registry.example/team

  # Change values, and keep the others
  simmer install -f values.yaml --set router.replicas=3

  # Print the manifests, with no cluster
  simmer install --registry registry.example/team --dry-run -o yaml`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.install(cmd.Context(), &flags) },
	}
	cmd.Flags().StringVar(&flags.registry, "registry", "", "Where Simmer's images were pushed; needed the first time")
	cmd.Flags().StringVar(&flags.tag, "tag", "", "The images' tag (default this program's version)")
	cmd.Flags().StringArrayVarP(&flags.files, "values", "f", nil, "YAML or JSON file of the chart's values, or - for standard input; may be repeated")
	cmd.Flags().StringArrayVar(&flags.set, "set", nil, "Set values, as Helm does: KEY=VALUE,...")
	cmd.Flags().StringArrayVar(&flags.setStrings, "set-string", nil, "Set values that stay text, even if they look like numbers")
	cmd.Flags().BoolVar(&flags.ResetValues, "reset-values", false, "Forget the values of the last install")
	cmd.Flags().BoolVar(&flags.AllowDowngrade, "allow-downgrade", false, "Go on even if the cluster has a later version")
	flags.addDryRunTo(cmd)
	addChoice(cmd, &flags.output, "output", "o", "With --dry-run=client, print the manifests in this format", formatJSON, formatYAML)
	flags.addWaitTo(cmd, "Wait until Simmer works", installWaitTimeout)
	return cmd
}

func (a *app) install(ctx context.Context, flags *installFlags) error {
	if flags.output != "" && flags.dryRun != dryRunClient {
		return usagef("--output prints manifests in place of installing them, so it needs --dry-run=client")
	}
	if strings.Contains(flags.registry, "://") {
		return usagef("--registry takes no URL, but what comes before an image's name, such as registry.example/team")
	}
	values, err := a.readValues(flags)
	if err != nil {
		return err
	}
	if flags.dryRun == dryRunClient {
		err = a.printInstall(values, flags.output)
	} else {
		err = a.applyInstall(ctx, values, flags)
	}
	if errors.Is(err, install.ErrNoRegistry) {
		return exitUsage.wrap(err)
	}
	return err
}

func (a *app) readValues(flags *installFlags) (install.Values, error) {
	var values install.Values
	for _, name := range flags.files {
		if err := a.readValuesFile(&values, name); err != nil {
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

func (a *app) readValuesFile(values *install.Values, name string) error {
	if name == "-" {
		return values.Read(a.stdin, "standard input")
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return values.Read(file, name)
}

func (a *app) printInstall(values install.Values, output format) error {
	target, err := a.installTarget()
	if err != nil {
		return err
	}
	objects, err := target.Manifests(values)
	if err != nil {
		return err
	}
	if output == "" {
		for _, obj := range objects {
			fmt.Fprintf(a.stdout, "%s %s%s\n", a.ref(obj), verbCreated, dryRunClient.suffix())
		}
		return nil
	}
	documents := make([]map[string]any, len(objects))
	for i, obj := range objects {
		documents[i] = obj.Object
	}
	return a.printDocuments(output, documents)
}

func (a *app) applyInstall(ctx context.Context, values install.Values, flags *installFlags) error {
	cluster, err := a.connectToInstall(ctx, flags.dryRun)
	if err != nil {
		return err
	}
	installed, err := cluster.Install(ctx, values, flags.Options)
	if err != nil || !flags.shouldWait() {
		return err
	}
	err = a.awaitNothingPending(ctx, "Simmer", flags.waitTimeout, func(ctx context.Context) (string, error) { return cluster.Pending(ctx, installed) })
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Simmer %s is ready. Next, make a pool: %s\n", cluster.Version,
		a.suggest("env create python --image python:3.13-slim --runtime python"))
	return nil
}

func (a *app) installTarget() (install.Target, error) {
	// To Helm, -n says where to install. Ignoring it would surprise, and so would obeying it here alone.
	if given := *a.connection.Namespace; given != "" && given != a.systemNamespace {
		return install.Target{}, usagef("-n chooses the namespace of functions; for Simmer's own, pass --simmer-namespace %s", given)
	}
	return install.Target{Namespace: a.systemNamespace, Version: currentVersion()}, nil
}

func (a *app) connectToInstall(ctx context.Context, mode dryRun) (*install.Cluster, error) {
	target, err := a.installTarget()
	if err != nil {
		return nil, err
	}
	if err := a.connect(); err != nil {
		return nil, err
	}
	clientset, err := kubernetes.NewForConfig(a.config)
	if err != nil {
		return nil, err
	}
	if err := target.Discover(ctx, clientset.DiscoveryClient); err != nil {
		return nil, err
	}
	return &install.Cluster{
		Target: target, Client: a.client, Clientset: clientset, DryRun: mode != dryRunNone, Warn: a.warn,
		Report: func(object string, outcome install.Outcome) {
			fmt.Fprintf(a.stdout, "%s %s%s\n", object, outcome, mode.suffix())
		},
	}, nil
}

// awaitNothingPending waits until pending has nothing more to name.
func (a *app) awaitNothingPending(ctx context.Context, what string, timeout time.Duration, pending func(context.Context) (string, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := a.await(ctx, what, func(ctx context.Context) (state, error) {
		message, err := pending(ctx)
		if message == "" && err == nil {
			return state{reason: api.ReasonReady}, nil
		}
		return state{message: message}, err
	})
	return err
}
