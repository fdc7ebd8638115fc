package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/terminal"
)

// kubectl runs a plugin, and asks for its completions, by these names.
const (
	Plugin          = "kubectl-simmer"
	PluginCompleter = "kubectl_complete-simmer"
)

const defaultSystemNamespace = "simmer-system"

// FinishRoot gives a root that has its commands the streams, the connection flags, help and completion.
func (a *App) FinishRoot(root *cobra.Command) {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(flagError)

	// The rarer connection flags would bury each command's own.
	a.KubeFlags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&a.SystemNamespace, "simmer-namespace", defaultSystemNamespace, "Namespace in which Simmer is installed")
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	root.AddCommand(a.newOptionsCommand())
	addBuiltInCommands(root)
	a.completeFlags(root)
	a.nameProgram(root)
}

// Execute runs a command line of root, prints any error, and returns the exit code.
func (a *App) Execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return cmp.Or(checkRepeats(cmd, args), a.checkNamespace()) }
	// Cobra answers --help before it looks at the arguments.
	var mistyped error
	printHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		mistyped = mistypedCommand(cmd)
		if mistyped == nil {
			printHelp(cmd, args)
		}
	})
	cmd, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, mistyped)
	if err == nil {
		return 0
	}
	a.printLabeled(terminal.Red, "error:", a.explain(err).Error())
	code := clierr.CodeOf(err)
	if code == clierr.ExitUsage {
		fmt.Fprintf(a.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	return int(code)
}

// checkNamespace is needed where no server will see the namespace, as in a manifest.
func (a *App) checkNamespace() error {
	if name := *a.KubeFlags.Namespace; name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return clierr.Usagef(`%q is not a valid namespace: use up to 63 lower-case letters, digits and "-"`, name)
	}
	return nil
}

// everyCommand returns cmd and all the commands below it.
func everyCommand(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		commands = append(commands, everyCommand(child)...)
	}
	return commands
}

var (
	// cancellation matches Go's words for Ctrl-C, with the request that it cut short.
	cancellation   = regexp.MustCompile(`(\w+ "[^"]*": )?context canceled`)
	simmersWebhook = regexp.MustCompile(`failed calling webhook "[^"]*simmer\.dev"`)
)

// explain adds the remedy to the errors that any command can meet.
func (a *App) explain(err error) error {
	request, _ := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New(cancellation.ReplaceAllString(err.Error(), "interrupted"))
	case apierrors.IsInternalError(err) && simmersWebhook.MatchString(err.Error()):
		return clierr.WithHint(err, "Simmer's webhook does not answer. To find out why, run %s.", a.Suggest("check"))
	case meta.IsNoMatchError(err):
		return clierr.WithHint(err, "Simmer is not installed on this cluster. See '%s install --help', or choose another cluster with --context.", a.Program)
	case request != nil && a.Config != nil && strings.HasPrefix(request.URL, a.Config.Host):
		return clierr.WithHint(err, "Check that the cluster at %s is up, or choose another with --context.", a.Config.Host)
	}
	return err
}
