// Package manifests holds the commands that work on manifests: inject, migrate and krm.
package manifests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command/function"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/migrate"
	"simmer.dev/simmer/cmd/simmer/internal/workload"
)

type migrateOptions struct {
	files                      []string
	fromCluster, allNamespaces bool
	convert                    migrate.Options
	commands                   []string
	outputDir                  string
	apply                      bool
	write                      cli.WriteFlags
}

// NewMigrateCommand returns simmer migrate.
func NewMigrateCommand(a *cli.App) *cobra.Command {
	var options migrateOptions
	cmd := &cobra.Command{
		Use:   "migrate (-f PATH | --from-cluster)",
		Short: "Turn Fission's objects into pools, functions, routes and triggers",
		Long: `Print the Deployments, Functions, Routes and Triggers that do what Fission's objects do,
and report all that is not carried over, needs a look or has changed. The exit code
is 7 if anything is not carried over. Fission's own objects are only read.`,
		Example: `  # Read the report, then the manifests
  simmer migrate -f specs > simmer.yaml

  # A file for each object, with Python, Node.js and binary functions on Simmer's loaders
  simmer migrate -f specs --loaders --output-dir deploy

  # Move one team
  simmer migrate --from-cluster -n shop --apply`,
		Args: cli.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.check(); err != nil {
				return err
			}
			return runMigrate(cmd.Context(), a, &options)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&options.files, "filename", "f", nil, "Specs folder, YAML or JSON file, or - for standard input; may be repeated")
	flags.BoolVar(&options.fromCluster, "from-cluster", false, "Read Fission's objects from the cluster")
	flags.BoolVarP(&options.allNamespaces, "all-namespaces", "A", false, "With --from-cluster, read every namespace")
	flags.BoolVar(&options.convert.Loaders, "loaders", false, "Run the functions of Fission's Python, FastAPI, Node.js and binary images on Simmer's loaders")
	flags.StringToStringVar(&options.convert.Runtimes, "runtime", nil, "Loader for an environment with another image, such as ml=python; also fastapi, node or exec")
	flags.StringArrayVar(&options.commands, "command", nil, "Command of a container function whose image cannot be read from here, as `FUNCTION=COMMAND`; may be repeated")
	flags.StringToStringVar(&options.convert.ConnectorImages, "connector-image", nil, "Image that reads a type of queue, as TYPE=IMAGE")
	flags.StringVar(&options.convert.Archives, "archives", "", "Folder with a file NAMESPACE/PACKAGE for each archive saved from Fission's storage")
	flags.StringVar(&options.outputDir, "output-dir", "", "New folder for a file for each object, and the report")
	flags.BoolVar(&options.apply, "apply", false, "Create the objects, and send code that is too large for a manifest")
	options.write.AddTo(cmd)
	return cmd
}

func (o *migrateOptions) check() error {
	switch {
	case (len(o.files) > 0) == o.fromCluster:
		return clierr.Usagef("give one of -f PATH and --from-cluster")
	case o.allNamespaces && !o.fromCluster:
		return clierr.Usagef("--all-namespaces needs --from-cluster")
	case o.write.DryRun != cluster.DryRunNone && !o.apply:
		return clierr.Usagef("--dry-run needs --apply; without that, nothing is saved")
	}
	o.convert.Commands = map[string][]string{}
	for _, pair := range o.commands {
		name, line, _ := strings.Cut(pair, "=")
		if strings.TrimSpace(line) == "" {
			return clierr.Usagef("--command %q must be a function and its command, such as 'site=node server.js'", pair)
		}
		o.convert.Commands[name] = function.SplitServerCommand(line)
	}
	if o.convert.Archives != "" {
		if _, err := os.ReadDir(o.convert.Archives); err != nil {
			return clierr.Usagef("--archives: %w", err)
		}
	}
	if o.outputDir != "" {
		if entries, err := os.ReadDir(o.outputDir); len(entries) > 0 {
			return clierr.Usagef("--output-dir %s is not empty; give a new folder, so that no edit is overwritten", o.outputDir)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return clierr.Usagef("--output-dir: %w", err)
		}
	}
	return nil
}

func runMigrate(ctx context.Context, a *cli.App, options *migrateOptions) error {
	if options.fromCluster || options.apply && options.write.DryRun != cluster.DryRunClient {
		if err := a.Connect(); err != nil {
			return err
		}
		options.convert.Cluster = a.Client
	} else {
		namespace, _, _ := a.KubeFlags.ToRawKubeConfigLoader().Namespace()
		a.Namespace = cmp.Or(namespace, metav1.NamespaceDefault) // There may be no kubeconfig, and there is no need of one.
	}
	objects, err := readFission(ctx, a, options)
	if err != nil {
		return err
	}
	options.convert.Namespace, options.convert.SystemNamespace = a.Namespace, a.SystemNamespace
	options.convert.ReadImage = workload.FromRegistry(options.convert.Cluster)
	options.convert.Scratch, err = os.MkdirTemp("", "simmer-migrate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(options.convert.Scratch)
	result, err := migrate.Convert(ctx, objects, options.convert)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return clierr.ExitUsage.Wrap(err)
	}

	fmt.Fprint(a.Stderr, result.Report)
	if options.outputDir != "" {
		err = writeMigration(a, options.outputDir, result)
	} else if !options.apply && len(result.Objects) > 0 {
		err = a.PrintObjects(cmp.Or(options.write.Output, cli.FormatYAML), false, result.Objects)
	}
	if err == nil && options.apply {
		err = applyAndPrint(ctx, a, options.write, result)
	}
	if err != nil {
		return err
	}
	if !options.apply {
		warnOfManifests(a, result)
	}
	if lost := result.Report.Count(migrate.Lost); lost > 0 {
		return clierr.ExitIncomplete.Wrap(fmt.Errorf(`the result lacks what the report lists as "Not carried over" (%d)`, lost))
	}
	return nil
}

func applyAndPrint(ctx context.Context, a *cli.App, flags cli.WriteFlags, result migrate.Result) error {
	printsEach := flags.Output == "" && flags.DryRun == cluster.DryRunNone
	changes, err := deploy.ApplyMigration(ctx, a.Connection, flags.WriteOptions, result, func(saved cluster.Change) {
		if printsEach {
			fmt.Fprintf(a.Stdout, "%s %s in namespace %s\n", cluster.Ref(saved.Object), saved.Verb, saved.Object.GetNamespace())
		}
	})
	if err != nil || printsEach {
		return err
	}
	return a.PrintChanges(flags, changes...)
}

// warnOfManifests says what a plain kubectl apply of the result would leave undone.
func warnOfManifests(a *cli.App, result migrate.Result) {
	for _, object := range result.Objects {
		a.WarnOfServerSide(object)
		if result.Upload(object) != "" {
			a.Warn(fmt.Sprintf("the code of function %s is not in its manifest; run this command with --apply to send it", client.ObjectKeyFromObject(object)))
		}
	}
}

func readFission(ctx context.Context, a *cli.App, options *migrateOptions) ([]migrate.Object, error) {
	if options.fromCluster {
		return readFissionCluster(ctx, a, options.allNamespaces)
	}
	var objects []migrate.Object
	for _, name := range options.files {
		read := migrate.ReadPath
		if name == "-" {
			read = func(string) ([]migrate.Object, error) { return migrate.ReadStream(a.Stdin, "standard input") }
		}
		found, err := read(name)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// readFissionCluster asks the cluster for Fission's kinds, so that those which are
// newer than this program are reported too.
func readFissionCluster(ctx context.Context, a *cli.App, allNamespaces bool) ([]migrate.Object, error) {
	server, err := discovery.NewDiscoveryClientForConfig(a.Config)
	if err != nil {
		return nil, err
	}
	resources, err := server.ServerResourcesForGroupVersionWithContext(ctx, migrate.GroupVersion.String())
	if apierrors.IsNotFound(err) {
		return nil, errors.New("this cluster does not have Fission's kinds; choose another with --context, or give exported YAML with -f")
	} else if err != nil {
		return nil, fmt.Errorf("list Fission's kinds: %w", err)
	}
	var kinds []string
	for _, resource := range resources.APIResources {
		if !strings.Contains(resource.Name, "/") && (resource.Namespaced || allNamespaces) {
			kinds = append(kinds, resource.Kind)
		}
	}
	slices.Sort(kinds)
	namespace := a.Scope(allNamespaces)
	objects, err := migrate.ReadCluster(ctx, a.Client, kinds, namespace)
	if err == nil && len(objects) == 0 {
		if allNamespaces {
			return nil, errors.New("the cluster has none of Fission's objects")
		}
		return nil, fmt.Errorf("namespace %s has none of Fission's objects; choose another with -n, or all with -A", namespace)
	}
	return objects, err
}

// writeMigration writes NAMESPACE/KIND-NAME.yaml for each object. The report is in a
// file that "kubectl apply -R" passes over.
func writeMigration(a *cli.App, dir string, result migrate.Result) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, object := range result.Objects {
		var content strings.Builder
		if err := a.PrintingTo(&content).PrintObjects(cli.FormatYAML, false, []client.Object{object}); err != nil {
			return err
		}
		resource, name, _ := strings.Cut(cluster.Ref(object), "/")
		kind, _, _ := strings.Cut(resource, ".")
		if err := root.MkdirAll(object.GetNamespace(), 0o777); err != nil {
			return err
		}
		if err := root.WriteFile(filepath.Join(object.GetNamespace(), kind+"-"+name+".yaml"), []byte(content.String()), 0o666); err != nil {
			return err
		}
	}
	return root.WriteFile("report.txt", []byte(result.Report.String()), 0o666)
}
