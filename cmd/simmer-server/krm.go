package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no certificates of its own.
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/krm"
)

// porchOnlyFlags are accepted so that Porch's manifests need no change.
var porchOnlyFlags = []string{"config", "functions", "max-waitlist-length", "pod-cache-config", "warm-up-pod-cache"}

func krmCommand() *cobra.Command {
	var (
		c                       krm.Config
		unwatched, disabled     []string // A runner watches only its pods' namespace.
		useLoginsFile, useRoots bool
		command                 *cobra.Command
	)
	command = component("krm", "Run KRM functions, as Porch's function runner does", common{&c.Namespace, &unwatched, &c.AdminPort}, &c,
		func(ctx context.Context, cluster *rest.Config, c krm.Config) error {
			if slices.Contains(disabled, "pod") {
				return errors.New("--disable-runtimes: every function runs in a pod here")
			}
			if ignored := slices.DeleteFunc(slices.Clone(porchOnlyFlags), func(name string) bool { return !command.Flags().Changed(name) }); len(ignored) > 0 {
				log.FromContext(ctx).Info("Some of Porch's flags have no effect here", "flags", ignored)
			}
			if !useLoginsFile {
				c.LoginsFile = ""
			}
			if !useRoots {
				c.RootsDir = ""
			}
			c.WrapperImage = os.Getenv("WRAPPER_SERVER_IMAGE")
			return krm.Run(ctx, cluster, c)
		})
	flags := command.Flags()
	flags.IntVar(&c.Port, "port", 9445, "port of the evaluator and of gRPC health")
	flags.BoolVar(&c.OpenMetrics, "open-metrics", false, "serve metrics to anyone in plain HTTP, for a runner that has none of Simmer's certificates")
	flags.StringVar(&c.PodNamespace, "pod-namespace", "porch-fn-system", "namespace of the functions' pods and Services")
	flags.StringVar(&c.Template, "function-pod-template", "", "ConfigMap, in the runner's namespace, with the keys template and serviceTemplate")
	flags.StringVar(&c.DefaultImagePrefix, "default-image-prefix", "ghcr.io/kptdev/krm-functions-catalog/", "what goes before an image's name that has no slash")
	flags.StringSliceVar(&c.AllowedImages, "allowed-images", nil, "the only images to run, such as registry.example/team/*; the default is all")
	flags.StringSliceVar(&c.Warm, "warm", nil, "images that always have pods, as IMAGE or IMAGE=PODS")
	flags.DurationVar(&c.PodTTL, "pod-ttl", 30*time.Minute, "how long a pod outlasts the need for it")
	flags.DurationVar(&c.ScanInterval, "scan-interval", time.Minute, "how often the functions' Services are checked")
	flags.IntVar(&c.MaxPods, "max-parallel-pods-per-function", 4, "most pods of one image")
	flags.IntVar(&c.MaxImages, "max-images", 64, "most images that have pods at once")
	flags.IntVar(&c.Concurrency, "concurrency", 8, "calls that one pod runs at once")
	flags.IntVar(&c.QueueDepth, "queue-depth", 1000, "calls that may wait for one image")
	flags.DurationVar(&c.QueueTimeout, "queue-timeout", time.Minute, "how long a call may wait for a pod")
	flags.DurationVar(&c.Timeout, "timeout", time.Minute, "how long a function may run")
	flags.IntVar(&c.MaxMessageBytes, "max-request-body-size", evaluator.MaxMessageBytes, "largest request and response, in bytes")
	flags.StringSliceVar(&c.PullSecrets, "pull-secrets", nil, "Secrets in the pods' namespace with logins to registries")
	flags.BoolVar(&useLoginsFile, "enable-private-registries", false, "use the logins in --registry-auth-secret-path")
	flags.StringVar(&c.LoginsFile, "registry-auth-secret-path", "/var/tmp/config-secret/.dockerconfigjson", "file with logins to registries")
	flags.StringVar(&c.LoginsSecret, "registry-auth-secret-name", "auth-secret", "Secret in the pods' namespace to which that file is copied")
	flags.BoolVar(&useRoots, "enable-private-registries-tls", false, "also trust the certificates in --tls-secret-path")
	flags.StringVar(&c.RootsDir, "tls-secret-path", "/var/tmp/tls-secret/", "folder with the registries' ca.crt or ca.pem")
	flags.StringSliceVar(&disabled, "disable-runtimes", nil, "exec is always disabled, and pod cannot be")
	for _, name := range porchOnlyFlags {
		flags.String(name, "", "accepted for Porch's manifests, and has no effect")
	}
	flags.Lookup("warm-up-pod-cache").NoOptDefVal = "true"
	return command
}

// arguments returns the command line. Started as /server, as Porch's Deployment
// does, this program is the runner, with Porch's namespace and port for metrics.
func arguments() []string {
	if filepath.Base(os.Args[0]) != "server" {
		return os.Args[1:]
	}
	args := []string{"krm", "--admin-port=9464", "--open-metrics"}
	if namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err == nil {
		args = append(args, "--namespace="+string(namespace))
	}
	return append(args, os.Args[1:]...)
}
