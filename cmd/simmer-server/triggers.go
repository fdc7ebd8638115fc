package main

import (
	"github.com/spf13/cobra"

	"simmer.dev/simmer/triggers"
)

func triggersCommand() *cobra.Command {
	var c triggers.Config
	command := component("triggers", "Call functions on schedules, watches and messages", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort}, &c, triggers.Run)
	flags := command.Flags()
	flags.StringVar(&c.RouterAddress, "router-address", "", "host and port at which the routers take deliveries")
	brokerFlags(flags, &c.Async.Broker.URL, &c.Async.Broker.Credentials)
	flags.IntVar(&c.Async.Backlog, "async-backlog", 1000, "how many async calls one function may have waiting, and how many dead letters")
	flags.IntVar(&c.Async.Replicas, "async-replicas", 1, "how many of the broker's servers hold each")
	flags.Int32Var(&c.Async.MaxAttempts, "async-max-attempts", 10, "how often an async call is tried")
	return command
}
