// Package operate holds the commands for the installation: install, uninstall and check.
package operate

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"

	"simmer.dev/simmer/cmd/simmer/internal/check"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

type checkFlags struct {
	cli.ListFlags
	failOn  string
	omit    []string
	timeout time.Duration
}

// failLevels maps each value of --fail-on to the mildest outcome that it counts.
var failLevels = map[string]check.Status{"failure": check.Failed, "warning": check.Warning, "skip": check.Skipped}

// NewCheckCommand returns simmer check.
func NewCheckCommand(a *cli.App) *cobra.Command {
	flags := checkFlags{failOn: "failure"}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Examine the installation and a namespace's pools",
		Long: fmt.Sprintf(`Examine Simmer's installation and the pools of a namespace, and give a remedy for each
fault. To learn whether NetworkPolicies are enforced, it runs two pods and a policy in
Simmer's namespace for some seconds; --omit enforcement leaves that out. Nothing else
is changed. A check for which you lack a permission is skipped, with the reason. The
exit code is %d if a check fails.`, clierr.ExitCheckFailed),
		Example: `  simmer check

  # For a script: every namespace, and warnings count too
  simmer check -A --fail-on warning -o json`,
		Args: cli.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runCheck(cmd.Context(), a, flags) },
	}
	cmd.Flags().BoolVarP(&flags.AllNamespaces, "all-namespaces", "A", false, "Examine the pools of every namespace")
	cli.AddChoice(cmd, &flags.Output, "output", "o", "Output format", cli.FormatJSON, cli.FormatYAML)
	cli.AddChoice(cmd, &flags.failOn, "fail-on", "", "The mildest outcome that makes the command fail", "failure", "warning", "skip")
	cmd.Flags().StringSliceVar(&flags.omit, "omit", nil, "Names of checks to leave out")
	utilruntime.Must(cmd.RegisterFlagCompletionFunc("omit", cobra.FixedCompletions(check.Names(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.Flags().DurationVar(&flags.timeout, "timeout", time.Minute, "How long the checks may take in all")
	return cmd
}

func runCheck(ctx context.Context, a *cli.App, flags checkFlags) error {
	for _, name := range flags.omit {
		if !slices.Contains(check.Names(), name) {
			return clierr.Usagef("--omit: there is no check %q; there are %s", name, strings.Join(check.Names(), ", "))
		}
	}
	if flags.timeout <= 0 {
		return clierr.Usagef("--timeout must be above 0")
	}
	report, err := runChecks(ctx, a, flags)
	if err != nil {
		return err
	}
	if flags.Output == "" {
		printReport(a.Stdout, report)
	} else if err := a.PrintValue(flags.Output, report); err != nil {
		return err
	}

	var counted []string
	for _, result := range report.Checks {
		if result.Status >= failLevels[flags.failOn] {
			counted = append(counted, result.Name)
		}
	}
	if len(counted) > 0 {
		return clierr.ExitCheckFailed.Wrap(fmt.Errorf("these checks did not pass: %s", strings.Join(counted, ", ")))
	}
	return nil
}

func runChecks(ctx context.Context, a *cli.App, flags checkFlags) (check.Report, error) {
	if err := a.Connect(); err != nil {
		return check.Report{}, err
	}
	// What admission has to say of a made-up object is of no use to anyone.
	limited, cancel := context.WithTimeout(cluster.WithoutWarnings(ctx), flags.timeout)
	defer cancel()
	server, err := discovery.NewDiscoveryClientForConfig(a.Config)
	if err != nil {
		return check.Report{}, err
	}
	kubernetes, err := server.ServerVersionWithContext(limited)
	if err != nil {
		return check.Report{}, fmt.Errorf("reach the cluster: %w", err)
	}
	report := check.Run(limited, check.Options{
		Client:            a.Client,
		Proxy:             a.Proxy,
		SystemNamespace:   a.SystemNamespace,
		Namespace:         a.Namespace,
		AllNamespaces:     flags.AllNamespaces,
		KubernetesVersion: kubernetes.GitVersion,
		Version:           a.Version,
		Omit:              flags.omit,
	})
	return report, ctx.Err()
}

// printReport writes a report for people.
func printReport(w io.Writer, r check.Report) {
	const indent = "         "
	var counts [check.Failed + 1]int
	var lastReason string
	for _, result := range r.Checks {
		counts[result.Status]++
		fmt.Fprintf(w, "%-8s %s: %s\n", result.Status, result.Name, result.Claim)
		for _, finding := range result.Findings {
			where := finding.Object
			if finding.Namespace != "" {
				where += " in " + finding.Namespace
			}
			if where != "" {
				where += ": "
			}
			fmt.Fprintf(w, "%s- %s%s\n%s  %s\n", indent, where, oneLine(finding.Problem), indent, oneLine(finding.Remedy))
		}
		// A tenant's first checks are all skipped for one reason.
		if result.Reason != "" && result.Reason != lastReason {
			fmt.Fprintf(w, "%s%s\n", indent, oneLine(result.Reason))
		} else if result.Reason != "" {
			fmt.Fprintf(w, "%sfor the same reason\n", indent)
		}
		lastReason = result.Reason
	}
	fmt.Fprintf(w, "\n%d passed, %d skipped, %d with warnings, %d failed.\n",
		counts[check.Passed], counts[check.Skipped], counts[check.Warning], counts[check.Failed])
}

// oneLine keeps a message from the cluster from posing as a line of the report.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
