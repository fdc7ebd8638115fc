package main

import (
	"time"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // For JWT issuers: the image has no certificates of its own.

	"simmer.dev/simmer/router"
)

func routerCommand() *cobra.Command {
	var c router.Config
	command := component("router", "Proxy HTTP requests to functions", common{&c.Namespace, &c.WatchNamespaces, &c.AdminPort}, &c, router.Run)
	flags := command.Flags()
	flags.IntVar(&c.Port, "port", 8080, "port on which functions are called")
	flags.IntVar(&c.InternalPort, "internal-port", 8082, "port on which internal routes are called")
	flags.IntVar(&c.DeliveryPort, "delivery-port", 8443, "port on which triggers deliver")
	flags.IntVar(&c.InvokePort, "invoke-port", 10250, "port to which the API server passes the calls of simmer function invoke")
	flags.IntVar(&c.TLSPort, "tls-port", 8444, "port on which functions are called over TLS")
	flags.StringVar(&c.TLSSecret, "tls-secret", "", "TLS Secret in Simmer's namespace; without one there is no TLS port")
	flags.BoolVar(&c.H2C, "h2c", false, "accept HTTP/2 without TLS")
	flags.StringSliceVar(&c.TrustedProxies, "trusted-proxies", nil, "addresses and CIDR ranges whose forwarded headers are believed")
	flags.StringVar(&c.Name, "name", "", "name of this router's pod")
	flags.StringVar(&c.FallbackURL, "fallback-url", "", "http://HOST[:PORT] that gets the requests which no route takes")
	flags.StringVar(&c.PoolctlAddress, "poolctl-address", "", "host and port of poolctl's Service")
	flags.IntVar(&c.QueueDepth, "queue-depth", 1000, "how many calls may wait for one function")
	flags.DurationVar(&c.QueueTimeout, "queue-timeout", 30*time.Second, "how long a call may wait, apart from time spent loading")
	flags.IntVar(&c.MaxHeaderBytes, "max-header-bytes", 64<<10, "largest URL and headers of a request")
	flags.Int64Var(&c.MaxBodyBytes, "max-body-bytes", 1<<30, "largest body of a request")
	flags.DurationVar(&c.ClientTimeout, "client-timeout", 30*time.Second, "how long a caller may take to send or accept more bytes")
	flags.DurationVar(&c.ShutdownDelay, "shutdown-delay", 3*time.Second, "how long to take new calls after SIGTERM")
	flags.DurationVar(&c.ShutdownTimeout, "shutdown-timeout", time.Minute, "how long calls then have to finish")
	brokerFlags(flags, &c.BrokerURL, &c.BrokerCredentials)
	flags.Int64Var(&c.MaxAsyncBodyBytes, "max-async-body-bytes", 256<<10, "largest body of an async call")
	return command
}
