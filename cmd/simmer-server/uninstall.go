package main

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/poolctl"
)

func uninstallCommand() *cobra.Command {
	var c poolctl.Config
	return component("uninstall", "Delete the claimed pods and the pools' NetworkPolicies, once poolctl has been removed", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort},
		func(ctx context.Context, cluster *rest.Config) error { return poolctl.Uninstall(ctx, cluster, c) })
}
