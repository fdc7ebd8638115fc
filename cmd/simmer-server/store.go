package main

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"simmer.dev/simmer/store"
)

func storeCommand() *cobra.Command {
	c := store.Config{NamespaceQuota: resource.MustParse("10Gi")}
	command := component("store", "Keep uploads and the results of builds", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort}, &c, store.Run)
	flags := command.Flags()
	flags.IntVar(&c.Port, "port", 10250, "port on which blobs are sent and fetched")
	flags.StringVar(&c.Bucket, "bucket", "", "where blobs are kept: file:///FOLDER or s3://BUCKET")
	flags.Var(quantity{&c.NamespaceQuota}, "namespace-quota", "how much one namespace may hold")
	flags.DurationVar(&c.Retention, "retention", 30*24*time.Hour, "how long a blob is kept after nothing names it, unless room is short")
	flags.DurationVar(&c.GracePeriod, "grace-period", time.Hour, "how long it is kept even then")
	return command
}
