package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/internal/x/pause"
)

const (
	minTopInterval = 100 * time.Millisecond
	// topLookLimit keeps a connection that hangs from leaving an old page with no warning.
	topLookLimit = 30 * time.Second
)

type topFlags struct {
	listFlags
	watch    bool
	interval time.Duration
}

func (a *app) topCommand() *cobra.Command {
	var flags topFlags
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show pools and functions as they change",
		Long: `Show the pods of each pool and the instances of each function, the largest functions first.
On a terminal the tables are redrawn until you press Ctrl-C. Elsewhere, and as JSON or YAML,
they are printed once, unless you give --watch. Kubernetes' view role is enough.`,
		Example: `  simmer top

  # Every namespace, once, with the phases of each function's last cold start
  simmer top -A -o wide --watch=false

  # A line of JSON every ten seconds
  simmer top -o json --watch --interval 10s`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("watch") {
				flags.watch = a.redraws(flags)
			}
			return a.top(cmd.Context(), flags)
		},
	}
	addChoice(cmd, &flags.output, "output", "o", "Output format", formatJSON, formatYAML, formatWide)
	cmd.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "Show every namespace")
	cmd.Flags().BoolVar(&flags.noHeaders, "no-headers", false, "Leave out the names of the columns")
	cmd.Flags().BoolVarP(&flags.watch, "watch", "w", false, "Keep going; the default for tables on a terminal")
	cmd.Flags().DurationVar(&flags.interval, "interval", 2*time.Second, "Time between updates")
	return cmd
}

func (a *app) redraws(flags topFlags) bool {
	return a.screen != nil && flags.output != formatJSON && flags.output != formatYAML
}

func (a *app) top(ctx context.Context, flags topFlags) error {
	if flags.interval < minTopInterval {
		return usagef("--interval must be at least %s", minTopInterval)
	}
	if err := a.connect(); err != nil {
		return err
	}
	shown, err := a.takeSnapshot(ctx, flags.listFlags)
	if err != nil {
		return err
	}
	if err := a.printSnapshot(shown, flags, nil); err != nil || !flags.watch {
		return err
	}
	for took := time.Since(shown.Time); ; {
		// Lists that are slow to come are a burden to the API server, too.
		if !pause.For(ctx, max(flags.interval, 2*took)) {
			return nil
		}
		began := time.Now()
		next, fault := a.takeSnapshot(ctx, flags.listFlags)
		took = min(time.Since(began), topLookLimit/4)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how it is meant to end.
		case apierrors.IsForbidden(fault), apierrors.IsUnauthorized(fault):
			return fault
		case fault == nil:
			shown = next
		}
		if err := a.printSnapshot(shown, flags, fault); err != nil {
			return err
		}
	}
}

// printSnapshot prints s. A fault says why there is no newer one.
func (a *app) printSnapshot(s *snapshot, flags topFlags, fault error) error {
	if flags.watch && a.redraws(flags) {
		var page bytes.Buffer
		fmt.Fprintf(&page, "At %s, every %s. Ctrl-C ends it.\n", s.Time.Format(time.TimeOnly), flags.interval)
		if fault != nil {
			fmt.Fprintln(&page, "Warning: this is out of date:", fault)
		}
		fmt.Fprintln(&page)
		onPage := *a
		onPage.stdout, onPage.stderr = &page, &page
		return errors.Join(onPage.printTables(s, flags.listFlags), a.screen.Show(page.String()))
	}
	if fault != nil {
		fmt.Fprintln(a.stderr, "Warning: still trying to", fault)
		return nil
	}
	switch flags.output {
	case formatJSON:
		encoder := json.NewEncoder(a.data)
		if !flags.watch {
			encoder.SetIndent("", "    ")
		}
		return encoder.Encode(s)
	case formatYAML:
		document, err := yaml.Marshal(s)
		if err == nil {
			_, err = fmt.Fprintf(a.data, "---\n%s", document)
		}
		return err
	}
	if flags.watch {
		fmt.Fprintf(a.stdout, "--- %s\n", s.Time.UTC().Format(time.RFC3339))
	}
	return a.printTables(s, flags.listFlags)
}

func (a *app) printTables(s *snapshot, flags listFlags) error {
	if s.poolsRefused != nil {
		fmt.Fprintln(a.stderr, "Pools are not shown:", s.poolsRefused)
	} else if err := a.printListing(flags, s.poolListing()); err != nil {
		return err
	}
	if len(s.Pools) > 0 && len(s.Functions) > 0 {
		fmt.Fprintln(a.stdout)
	}
	return a.printListing(flags, s.functionListing())
}
