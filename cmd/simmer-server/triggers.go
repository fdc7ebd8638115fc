package main

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/triggers"
)

func triggersCommand() *cobra.Command {
	var c triggers.Config
	command := component("triggers", "Call functions on schedules, watches and messages", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort},
		func(ctx context.Context, cluster *rest.Config) error { return triggers.Run(ctx, cluster, c) })
	flags := command.Flags()
	flags.StringVar(&c.RouterAddress, "router-address", "", "host and port at which the routers take deliveries")
	brokerFlags(flags, &c.Async.Broker.URL, &c.Async.Broker.Credentials)
	flags.IntVar(&c.Async.Backlog, "async-backlog", 1000, "how many async calls one function may have waiting, and how many dead letters")
	flags.IntVar(&c.Async.Replicas, "async-replicas", 1, "how many of the broker's servers hold each")
	flags.Int32Var(&c.Async.MaxAttempts, "async-max-attempts", 10, "how often an async call is tried")
	return command
}
