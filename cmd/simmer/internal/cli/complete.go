package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

// completionTimeout is how long a shell may hang on a cluster that does not answer.
const completionTimeout = 3 * time.Second

// CompleteNames completes a command's arguments with the names of a kind. It offers
// only one, unless the usage line says NAME..., and then none twice.
func (a *App) CompleteNames(kind string) cobra.CompletionFunc {
	complete := a.completeKind(kind)
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 && !strings.Contains(cmd.Use, "NAME...") {
			return cobra.NoFileCompletions(cmd, args, prefix)
		}
		names, directive := complete(cmd, args, prefix)
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), directive
	}
}

func (a *App) completeKind(kind string) cobra.CompletionFunc {
	return a.CompleteFromCluster(func(ctx context.Context, a *App, _ []string) []string { return a.NamesOf(ctx, kind) })
}

// CompleteFromCluster offers what list returns. A shell has no place to show an error, so it then offers nothing.
func (a *App) CompleteFromCluster(list func(ctx context.Context, a *App, args []string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		*a.KubeFlags.Timeout = completionTimeout.String() // Discovery takes no context.
		if a.Connect() != nil {
			return cobra.NoFileCompletions(cmd, args, prefix)
		}
		return startingWith(prefix, list(ctx, a, args))
	}
}

// completeFromKubeconfig offers the names of the contexts, clusters or users.
func (a *App) completeFromKubeconfig(section string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		config, _ := a.KubeFlags.ToRawKubeConfigLoader().RawConfig() // It is empty if it cannot be read.
		return startingWith(prefix, map[string][]string{
			"context": slices.Sorted(maps.Keys(config.Contexts)),
			"cluster": slices.Sorted(maps.Keys(config.Clusters)),
			"user":    slices.Sorted(maps.Keys(config.AuthInfos)),
		}[section])
	}
}

func startingWith(prefix string, words []string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) }), cobra.ShellCompDirectiveNoFileComp
}

// completeFlags gives a completion to each flag below root that has none, and whose name says what it takes.
func (a *App) completeFlags(root *cobra.Command) {
	for _, cmd := range everyCommand(root) {
		register := func(flag *pflag.Flag) {
			_, has := cmd.GetFlagCompletionFunc(flag.Name)
			if complete := a.completionOf(flag.Name); complete != nil && !has {
				utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag.Name, complete))
			}
		}
		cmd.Flags().VisitAll(register)
		cmd.PersistentFlags().VisitAll(register)
	}
}

func (a *App) completionOf(flag string) cobra.CompletionFunc {
	switch {
	case flag == "context", flag == "cluster", flag == "user":
		return a.completeFromKubeconfig(flag)
	case flag == "env":
		return a.completeKind(cluster.KindEnvironment)
	case flag == "function":
		return a.completeKind("Function")
	case flag == "service-account":
		return a.completeKind("ServiceAccount")
	case strings.HasSuffix(flag, "namespace"):
		return a.completeKind("Namespace")
	case strings.HasSuffix(flag, "secret"):
		return a.completeKind("Secret")
	case strings.HasSuffix(flag, "configmap"):
		return a.completeKind("ConfigMap")
	default:
		return nil
	}
}
