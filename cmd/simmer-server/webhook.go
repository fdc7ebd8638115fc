package main

import (
	"github.com/spf13/cobra"

	"simmer.dev/simmer/webhook"
)

func webhookCommand() *cobra.Command {
	var c webhook.Config
	command := component("webhook", "Inject pool pods, validate resources and issue certificates", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort}, &c, webhook.Run)
	flags := command.Flags()
	flags.IntVar(&c.Port, "port", 10250, "port on which the API server calls")
	flags.StringToStringVar(&c.Relays, "relay", nil, "PORT=ADDRESS pairs: connections to each port are passed on to its address")
	flags.StringVar(&c.Injection.FetcherImage, "fetcher-image", "", "image of the fetcher sidecar")
	flags.IntVar(&c.Injection.FetcherPort, "fetcher-port", 0, "first of the fetcher's two ports")
	flags.Var(quantity{&c.Injection.FetcherCPU}, "fetcher-cpu", "the fetcher's CPU limit")
	flags.Var(quantity{&c.Injection.FetcherMemory}, "fetcher-memory", "the fetcher's memory limit")
	flags.Var(quantity{&c.Injection.VolumeSize}, "volume-size", "size limit of the volume that holds a function's code")
	flags.StringVar(&c.CertificateSecret, "certificate-secret", "", "Secret with a serving certificate to use in place of Simmer's own")
	flags.DurationVar(&c.CertificateLifetime, "certificate-lifetime", 0, "how long the certificates that Simmer issues are valid")
	return command
}
