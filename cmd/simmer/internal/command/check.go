package command

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"

	"simmer.dev/simmer/cmd/simmer/internal/check"
)

type checkFlags struct {
	listFlags
	failOn  string
	omit    []string
	timeout time.Duration
}

// failLevels maps each value of --fail-on to the mildest outcome that it counts.
var failLevels = map[string]check.Status{"failure": check.Failed, "warning": check.Warning, "skip": check.Skipped}

func (a *app) checkCommand() *cobra.Command {
	flags := checkFlags{failOn: "failure"}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Examine the installation and a namespace's pools",
		Long: fmt.Sprintf(`Examine Simmer's installation and the pools of a namespace, and give a remedy for each
fault. To learn whether NetworkPolicies are enforced, it runs two pods and a policy in
Simmer's namespace for some seconds; --omit enforcement leaves that out. Nothing else
is changed. A check for which you lack a permission is skipped, with the reason. The
exit code is %d if a check fails.`, exitCheckFailed),
		Example: `  simmer check

  # For a script: every namespace, and warnings count too
  simmer check -A --fail-on warning -o json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.check(cmd.Context(), flags) },
	}
	cmd.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "Examine the pools of every namespace")
	addChoice(cmd, &flags.output, "output", "o", "Output format", formatJSON, formatYAML)
	addChoice(cmd, &flags.failOn, "fail-on", "", "The mildest outcome that makes the command fail", "failure", "warning", "skip")
	cmd.Flags().StringSliceVar(&flags.omit, "omit", nil, "Names of checks to leave out")
	utilruntime.Must(cmd.RegisterFlagCompletionFunc("omit", cobra.FixedCompletions(check.Names(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.Flags().DurationVar(&flags.timeout, "timeout", time.Minute, "How long the checks may take in all")
	return cmd
}

func (a *app) check(ctx context.Context, flags checkFlags) error {
	for _, name := range flags.omit {
		if !slices.Contains(check.Names(), name) {
			return usagef("--omit: there is no check %q; there are %s", name, strings.Join(check.Names(), ", "))
		}
	}
	if flags.timeout <= 0 {
		return usagef("--timeout must be above 0")
	}
	report, err := a.runChecks(ctx, flags)
	if err != nil {
		return err
	}
	if flags.output == "" {
		report.Print(a.stdout)
	} else if err := a.printValue(flags.output, report); err != nil {
		return err
	}

	var counted []string
	for _, result := range report.Checks {
		if result.Status >= failLevels[flags.failOn] {
			counted = append(counted, result.Name)
		}
	}
	if len(counted) > 0 {
		return exitCheckFailed.wrap(fmt.Errorf("these checks did not pass: %s", strings.Join(counted, ", ")))
	}
	return nil
}

func (a *app) runChecks(ctx context.Context, flags checkFlags) (check.Report, error) {
	if err := a.connect(); err != nil {
		return check.Report{}, err
	}
	// What admission has to say of a made-up object is of no use to anyone.
	limited, cancel := context.WithTimeout(context.WithValue(ctx, muteWarnings{}, true), flags.timeout)
	defer cancel()
	server, err := discovery.NewDiscoveryClientForConfig(a.config)
	if err != nil {
		return check.Report{}, err
	}
	kubernetes, err := server.ServerVersionWithContext(limited)
	if err != nil {
		return check.Report{}, fmt.Errorf("reach the cluster: %w", err)
	}
	report := check.Run(limited, check.Options{
		Client:            a.client,
		SystemNamespace:   a.systemNamespace,
		Namespace:         a.namespace,
		AllNamespaces:     flags.allNamespaces,
		KubernetesVersion: kubernetes.GitVersion,
		Version:           currentVersion(),
		Omit:              flags.omit,
	})
	return report, ctx.Err()
}
