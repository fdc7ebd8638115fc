package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/terminal"
	"simmer.dev/simmer/internal/kube/kinds"
)

// app is what the commands share: the terminal and the way to the cluster.
type app struct {
	// program is what the user types to run this one.
	program string

	stdin io.Reader
	// stdout takes results, and stderr progress, warnings and errors. Both
	// escape control characters.
	stdout, stderr io.Writer
	// colors is standard output too, for text that has colours on a terminal.
	colors terminal.Palette
	// errorColors is the same for standard error.
	errorColors terminal.Palette
	// screen is standard output if that can be redrawn, and otherwise nil.
	screen *terminal.Screen
	// data is standard output byte for byte, unless that is a terminal.
	data io.Writer
	// progress is standard error if that is a terminal, and otherwise discards.
	progress io.Writer
	// warned holds, as keys, the warnings that the user has seen.
	warned *sync.Map

	connection *genericclioptions.ConfigFlags
	scheme     *runtime.Scheme
	// systemNamespace is where Simmer is installed.
	systemNamespace string
	newClient       func(*rest.Config, client.Options) (client.Client, error)
	// statusLag is how far a status may trail the facts. A failure that has
	// stood for less time may be about to clear.
	statusLag time.Duration
	// reminderInterval is the longest that a wait stays silent.
	reminderInterval time.Duration

	// These are set by connect.
	config    *rest.Config
	client    client.Client
	namespace string
}

func newApp(streams genericiooptions.IOStreams) *app {
	a := &app{
		program:          "simmer",
		stdin:            streams.In,
		stdout:           terminal.Escape(streams.Out),
		stderr:           terminal.Escape(streams.ErrOut),
		colors:           terminal.Colors(streams.Out),
		errorColors:      terminal.Colors(streams.ErrOut),
		data:             streams.Out,
		progress:         io.Discard,
		warned:           &sync.Map{},
		connection:       genericclioptions.NewConfigFlags(true),
		scheme:           kinds.Scheme(),
		newClient:        client.New,
		statusLag:        time.Second,
		reminderInterval: 15 * time.Second,
		screen:           terminal.NewScreen(streams.Out),
	}
	if printers.IsTerminal(streams.Out) {
		a.data = a.stdout
	}
	if printers.IsTerminal(streams.ErrOut) {
		a.progress = streams.ErrOut
	}
	a.connection.CacheDir = nil // nothing is cached, so there is no such flag
	return a
}

// connect prepares a client for the cluster and namespace that kubectl would use.
func (a *app) connect() error {
	if a.client != nil {
		return nil
	}
	loader := a.connection.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	// With no kubeconfig the loader makes up a server on localhost.
	if kubeconfig, err := loader.RawConfig(); err == nil && kubeconfig.CurrentContext == "" &&
		config.Host == clientcmd.ClusterDefaults.Server && *a.connection.APIServer == "" {
		return errors.New("no cluster is chosen: set KUBECONFIG, or pass --kubeconfig or --context")
	}
	a.namespace, _, err = loader.Namespace()
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.UserAgent = "simmer/" + currentVersion()
	config.WarningHandlerWithContext = a
	config.QPS = -1 // the waits pace themselves
	a.config = config
	a.client, err = a.newClient(config, client.Options{Scheme: a.scheme})
	return err
}

// connectToCreate is connect, except that a client dry run needs no cluster.
// Its output then has a namespace only if the command line gave one.
func (a *app) connectToCreate(mode dryRun) error {
	if mode == dryRunClient {
		a.namespace = *a.connection.Namespace
		return nil
	}
	return a.connect()
}

func (a *app) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: a.namespace, Name: name}
}

func (a *app) objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.namespace, Name: name}
}

// suggest returns a command line that acts in the same place as this one.
func (a *app) suggest(format string, args ...any) string {
	words := []string{a.program, fmt.Sprintf(format, args...)}
	systemNamespace := a.systemNamespace
	if systemNamespace == defaultSystemNamespace {
		systemNamespace = ""
	}
	for _, flag := range []struct{ name, value string }{
		{"-n", *a.connection.Namespace}, {"--context", *a.connection.Context}, {"--kubeconfig", *a.connection.KubeConfig},
		{"--simmer-namespace", systemNamespace},
	} {
		if strings.Contains(flag.value, " ") {
			words = append(words, flag.name, `"`+flag.value+`"`)
		} else if flag.value != "" {
			words = append(words, flag.name, flag.value)
		}
	}
	return "'" + strings.Join(words, " ") + "'"
}

// warn prints each warning once.
func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		if _, seen := a.warned.LoadOrStore(warning, nil); !seen {
			a.complain(terminal.Yellow, "Warning:", warning)
		}
	}
}

func (a *app) complain(color terminal.Color, label, text string) {
	// There is nowhere else to say that standard error failed.
	_ = a.errorColors.Print(color.Text(label), terminal.Plain.Text(" "+text+"\n"))
}

// muteWarnings is the context key of requests whose warnings are not shown.
type muteWarnings struct{}

// HandleWarningHeaderWithContext prints the API server's warnings.
func (a *app) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if text != "" && ctx.Value(muteWarnings{}) == nil {
		a.warn(text)
	}
}
