// Command simmer-server runs one of Simmer's components in a cluster.
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"simmer.dev/simmer/internal/server/tracing"
	"simmer.dev/simmer/internal/x/memlimit"
)

func main() {
	memlimit.Set()
	root := &cobra.Command{
		Use:               "simmer-server",
		Short:             "Run one of Simmer's components",
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(webhookCommand(), poolctlCommand(), routerCommand(), storeCommand(), builderCommand(), triggersCommand(), krmCommand())
	root.AddCommand(uninstallCommand(), probeCommand(), deadLettersCommand())
	root.SetArgs(arguments())
	if root.ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}

// common points at the settings that every component has.
type common struct {
	namespace       *string
	watchNamespaces *[]string
	adminPort       *int
}

// component makes a command with the flags that every component has. It runs with what the flags have put in c.
func component[C any](name, short string, settings common, c *C, run func(context.Context, *rest.Config, C) error) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	command.Flags().StringVar(settings.namespace, "namespace", "simmer-system", "namespace in which Simmer is installed")
	command.Flags().StringSliceVar(settings.watchNamespaces, "watch-namespaces", nil, "the only namespaces to serve; the default is all")
	command.Flags().IntVar(settings.adminPort, "admin-port", 8081, "port of /healthz, /readyz and /metrics")
	levelName := command.Flags().String("log-level", "info", "debug, info, warn or error, or a verbosity as in klog, of which 4 and above mean debug")
	command.RunE = func(command *cobra.Command, _ []string) error {
		level, err := parseLogLevel(*levelName)
		if err != nil {
			return fmt.Errorf("--log-level: %w", err)
		}
		logger := zap.New(zap.Level(level), zap.StacktraceLevel(zapcore.PanicLevel)).WithName(name)
		log.SetLogger(logger)
		klog.SetLogger(logger)
		// It turns client-side throttling off, and leaves that to the API server.
		cluster, err := config.GetConfig()
		if err != nil {
			return fmt.Errorf("find the cluster: %w", err)
		}
		ctx, flush, err := tracing.Start(log.IntoContext(command.Context(), logger), name)
		if err != nil {
			return err
		}
		defer flush()
		*settings.watchNamespaces, err = granted(ctx, cluster, name, *settings.watchNamespaces)
		if err != nil {
			return err
		}
		return run(ctx, cluster, *c)
	}
	return command
}

// parseLogLevel also takes klog's numbers, which Porch's manifests give to its runner.
func parseLogLevel(text string) (zapcore.Level, error) {
	const debugVerbosity = 4
	switch verbosity, err := strconv.ParseUint(text, 10, 0); {
	case err != nil:
		return zapcore.ParseLevel(text)
	case verbosity >= debugVerbosity:
		return zapcore.DebugLevel, nil
	default:
		return zapcore.InfoLevel, nil
	}
}

// quantity makes a flag of a resource.Quantity.
type quantity struct{ *resource.Quantity }

func (quantity) Type() string { return "quantity" }

func (q quantity) Set(text string) (err error) {
	*q.Quantity, err = resource.ParseQuantity(text)
	return err
}
