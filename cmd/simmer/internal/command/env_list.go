package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

func (a *app) envListCommand() *cobra.Command {
	return a.withList(&cobra.Command{
		Short: "List environments and count their pods",
		Long: `List environments. SPARE counts the pods that are ready to be claimed, out of those
desired. NO-FETCHER counts pods that the webhook missed, which are never claimed.
--selector looks at the labels of their Deployments.`,
		Example: `  simmer env list

  # The Deployments behind them
  simmer env list -o name`,
	}, kindEnvironment, listing{
		columns:     []string{"NAME", "RUNTIME", "IMAGE", "SPARE", "CLAIMED", "NO-FETCHER"},
		wideColumns: []string{"DEPLOYMENTS"},
	}, a.listEnvironments)
}

func (a *app) listEnvironments(ctx context.Context, selected *selection, scope client.InNamespace, table *listing) error {
	pools, err := pool.List(ctx, a.client, string(scope))
	if err != nil {
		return err
	}
	matches := func(d *appsv1.Deployment) bool { return selected.selector.Matches(labels.Set(d.Labels)) }
	for _, p := range pools {
		if len(selected.names) == 0 && (selected.selector.Empty() || slices.ContainsFunc(p.Deployments, matches)) {
			addPool(table, p)
		}
	}
	var errs []error
	for _, name := range selected.names {
		if at := slices.IndexFunc(pools, func(p *pool.Pool) bool { return p.Environment == name }); at >= 0 {
			addPool(table, pools[at])
		} else if !selected.ignoreNotFound {
			errs = append(errs, a.notFound(ctx, kindEnvironment, name))
		}
	}
	return errors.Join(errs...)
}

func addPool(table *listing, p *pool.Pool) {
	var deployments []string
	for _, deployment := range p.Deployments {
		deployments = append(deployments, deployment.Name)
		table.objects = append(table.objects, deployment)
	}
	table.rows = append(table.rows, row{p.Namespace, []any{
		p.Environment, strings.Join(p.Runtimes, ","), strings.Join(p.Images, ","),
		fmt.Sprintf("%d/%d", p.Spare, p.Desired), p.Claimed, p.Uninjected, strings.Join(deployments, ","),
	}})
}
