package manifests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/krmdir"
	"simmer.dev/simmer/cmd/simmer/internal/tunnel"
	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/spec/resourcelist"
)

type evalOptions struct {
	image, configFile, runner string
	dryRun                    cluster.DryRun
}

// NewKRMCommand returns simmer krm.
func NewKRMCommand(a *cli.App) *cobra.Command {
	const example = "  simmer krm eval --image registry.example/set-labels:v1 --fn-config labels.yaml manifests/"
	var options evalOptions
	eval := &cobra.Command{
		Use:   "eval --image IMAGE DIR",
		Short: "Run a KRM function over a folder of manifests, in place",
		Long: `Send the resources in a folder to a KRM function in the cluster, print its results, and
write its output back. Only the documents that changed are rewritten. If the function
fails, or has a result of severity error, no file changes.`,
		Example:           example,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return clierr.Usagef("expected one folder, but got %q", args)
			}
			if err := cli.Required(cmd.Flags(), "image"); err != nil {
				return err
			}
			return evalFolder(cmd.Context(), a, &options, args[0])
		},
	}
	eval.Flags().StringVarP(&options.image, "image", "i", "", "Image of the function")
	eval.Flags().StringVar(&options.configFile, "fn-config", "", "File that holds its functionConfig")
	eval.Flags().StringVar(&options.runner, "runner", "", "Host and port of a function runner (default: a port-forward to Simmer's)")
	cli.AddDryRun(eval, &options.dryRun, "Say which files would change, and change none", cluster.DryRunClient)
	return cli.Group(&cobra.Command{Use: "krm", Short: "Run KRM functions, such as kpt's", Example: example}, eval)
}

func evalFolder(ctx context.Context, a *cli.App, options *evalOptions, dir string) error {
	config, configInfo, err := readFunctionConfig(options.configFile)
	if err != nil {
		return fmt.Errorf("--fn-config %s: %w", options.configFile, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	folder, err := krmdir.Read(root, configInfo)
	if err != nil {
		return clierr.WithHint(fmt.Errorf("read %s: %w", dir, err), "No file was changed.")
	}
	a.Warn(folder.Warnings...)
	if folder.Len() == 0 {
		a.Warn(dir + " holds no resource with an apiVersion, a kind and a name")
	}
	input, err := folder.Input(config)
	if err != nil {
		return err
	}

	list, err := evaluate(ctx, a, options, input)
	if err != nil {
		return clierr.WithHint(err, "No file was changed.")
	}
	if list.Items.Kind != yaml.SequenceNode {
		a.Warn("the function's output has no items, so no file was changed")
		return nil
	}
	changes, err := folder.Plan(&list.Items)
	if err != nil {
		return clierr.WithHint(clierr.ExitFunctionError.Wrap(fmt.Errorf("the function's output cannot be used: %w", err)), "No file was changed.")
	}
	note := " (dry run)"
	if options.dryRun == cluster.DryRunNone {
		if err := folder.Write(changes); err != nil {
			return err
		}
		note = ""
	}
	for _, change := range changes {
		fmt.Fprintf(a.Stdout, "%s %s%s\n", filepath.Join(dir, change.Path), change.Action, note)
	}
	if len(changes) == 0 {
		fmt.Fprintln(a.Stdout, "No file needs a change.")
	}
	return nil
}

func readFunctionConfig(name string) (*yaml.RNode, fs.FileInfo, error) {
	if name == "" {
		return nil, nil, nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	config, err := krmdir.ParseConfig(content)
	return config, info, err
}

// evaluate runs the function, and prints its log and its results.
func evaluate(ctx context.Context, a *cli.App, options *evalOptions, input []byte) (*resourcelist.List, error) {
	address, err := runnerAddress(ctx, a, options)
	if err != nil {
		return nil, err
	}
	// The limit on messages is the runner's to set.
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, clierr.Usagef("--runner: %w", err)
	}
	defer conn.Close()
	response, err := evaluator.NewFunctionEvaluatorClient(conn).EvaluateFunction(ctx,
		&evaluator.EvaluateFunctionRequest{ResourceList: input, Image: options.image})
	switch failure := status.Convert(err); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case failure.Code() == codes.Internal:
		return nil, clierr.ExitFunctionError.Wrap(errors.New(failure.Message()))
	case err != nil:
		return nil, clierr.ExitPlatformError.Wrap(fmt.Errorf("%s: %s", failure.Code(), failure.Message()))
	}

	if log := bytes.TrimSpace(response.GetLog()); len(log) > 0 {
		fmt.Fprintf(a.Stderr, "%s\n", log)
	}
	list, err := resourcelist.Parse(response.GetResourceList())
	if err != nil {
		return nil, clierr.ExitFunctionError.Wrap(fmt.Errorf("the function's output is not a ResourceList: %w", err))
	}
	for _, result := range list.Results {
		if result.File.Path != "" {
			fmt.Fprint(a.Stdout, result.File.Path, ": ")
		}
		fmt.Fprintln(a.Stdout, result)
	}
	if list.Results.Failed() {
		return nil, clierr.ExitFunctionError.Wrap(errors.New("the function has results of severity error"))
	}
	return list, nil
}

func runnerAddress(ctx context.Context, a *cli.App, options *evalOptions) (string, error) {
	if options.runner != "" {
		return options.runner, nil
	}
	if err := a.Connect(); err != nil {
		return "", err
	}
	local, err := tunnel.OpenComponent(ctx, a.Connection, "krm", "KRM function runner", "grpc")
	if err != nil {
		return "", clierr.WithHint(err, "The chart installs the runner if krm.enabled is true. To use another, give --runner.")
	}
	return local.Host, nil
}
