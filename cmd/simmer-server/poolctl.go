package main

import (
	"time"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/poolctl"
)

func poolctlCommand() *cobra.Command {
	var c poolctl.Config
	command := component("poolctl", "Claim, scale and reap the pods of functions", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort}, &c, poolctl.Run)
	flags := command.Flags()
	flags.IntVar(&c.Port, "port", 9090, "port on which routers connect")
	flags.StringVar(&c.StoreAddress, "store-address", "", "host and port of the store's Service")
	flags.DurationVar(&c.ShrinkDelay, "shrink-delay", 30*time.Second, "how long after the last wait a grown pool gets its own size back")
	return command
}
