package main

import (
	"github.com/spf13/cobra"

	"simmer.dev/simmer/builder"
)

func builderCommand() *cobra.Command {
	var c builder.Config
	command := component("builder", "Fetch and build the code of functions", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort}, &c, builder.Run)
	flags := command.Flags()
	flags.StringVar(&c.StoreAddress, "store-address", "", "host and port of the store's Service")
	flags.StringVar(&c.FetcherImage, "fetcher-image", "", "image that holds the program which Jobs run")
	flags.Var(quantity{&c.JobStorage}, "job-storage", "the disk that each Job requests, and may fill")
	return command
}
