// Package cli is the frame that every command is built on: the streams, the
// connection, common flags, output, help and completion.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/terminal"
)

// An App is what the commands share: the terminal and the way to the cluster.
type App struct {
	// The connection has no client and no namespace until Connect is called.
	*cluster.Connection
	KubeFlags *genericclioptions.ConfigFlags

	// Program is what the user types to run this one.
	Program string
	Version string

	Stdin io.Reader
	// Stdout takes results, and Stderr progress, warnings and errors. Both
	// escape control characters.
	Stdout, Stderr io.Writer
	// Colors is standard output too, for text that has colours on a terminal.
	Colors terminal.Palette
	// errorColors is the same for standard error.
	errorColors terminal.Palette
	// Screen is standard output if that can be redrawn, and otherwise nil.
	Screen *terminal.Screen
	// Data is standard output byte for byte, unless that is a terminal.
	Data io.Writer
	// warned holds, as keys, the warnings that the user has seen.
	warned *sync.Map
}

// NewApp returns an App on streams. It reads no kubeconfig yet.
func NewApp(streams genericiooptions.IOStreams, version string) *App {
	a := &App{
		Program:     "simmer",
		Stdin:       streams.In,
		Stdout:      terminal.Escape(streams.Out),
		Stderr:      terminal.Escape(streams.ErrOut),
		Colors:      terminal.Colors(streams.Out),
		errorColors: terminal.Colors(streams.ErrOut),
		Data:        streams.Out,
		Screen:      terminal.NewScreen(streams.Out),
		warned:      &sync.Map{},
		KubeFlags:   genericclioptions.NewConfigFlags(true),
		Version:     version,
	}
	a.Connection = &cluster.Connection{
		NewClient: client.New, Log: a.Stderr, Progress: io.Discard, Warn: a.printWarnings, Suggest: a.commandLine,
		StatusLag: time.Second, ReminderInterval: 15 * time.Second,
	}
	if printers.IsTerminal(streams.Out) {
		a.Data = a.Stdout
	}
	if printers.IsTerminal(streams.ErrOut) {
		a.Progress = streams.ErrOut
	}
	a.KubeFlags.CacheDir = nil // nothing is cached, so there is no such flag
	return a
}

// Connect prepares a client for the cluster and namespace that kubectl would use.
func (a *App) Connect() error {
	if a.Client != nil {
		return nil
	}
	loader := a.KubeFlags.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	// With no kubeconfig the loader makes up a server on localhost.
	if kubeconfig, err := loader.RawConfig(); err == nil && kubeconfig.CurrentContext == "" &&
		config.Host == clientcmd.ClusterDefaults.Server && *a.KubeFlags.APIServer == "" {
		return errors.New("no cluster is chosen: set KUBECONFIG, or pass --kubeconfig or --context")
	}
	a.Namespace, _, err = loader.Namespace()
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.UserAgent = "simmer/" + a.Version
	config.WarningHandlerWithContext = a.Connection
	config.QPS = -1 // the waits pace themselves
	a.Config = config
	a.Client, err = a.NewClient(config, client.Options{Scheme: cluster.Scheme})
	return err
}

// ConnectToCreate is Connect, except that a client dry run needs no cluster.
// Its output then has a namespace only if the command line gave one.
func (a *App) ConnectToCreate(mode cluster.DryRun) error {
	if mode == cluster.DryRunClient {
		a.Namespace = *a.KubeFlags.Namespace
		return nil
	}
	return a.Connect()
}

// commandLine returns a command line that acts in the same place as this one.
func (a *App) commandLine(format string, args ...any) string {
	words := []string{a.Program, fmt.Sprintf(format, args...)}
	systemNamespace := a.SystemNamespace
	if systemNamespace == defaultSystemNamespace {
		systemNamespace = ""
	}
	for _, flag := range []struct{ name, value string }{
		{"-n", *a.KubeFlags.Namespace}, {"--context", *a.KubeFlags.Context}, {"--kubeconfig", *a.KubeFlags.KubeConfig},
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

// printWarnings prints each warning once.
func (a *App) printWarnings(warnings ...string) {
	for _, warning := range warnings {
		if _, seen := a.warned.LoadOrStore(warning, nil); !seen {
			a.printLabeled(terminal.Yellow, "Warning:", warning)
		}
	}
}

// SkipWarning keeps a warning from being printed, as the user has read it elsewhere.
func (a *App) SkipWarning(warning string) { a.warned.Store(warning, nil) }

func (a *App) printLabeled(color terminal.Color, label, text string) {
	// There is nowhere else to say that standard error failed.
	_ = a.errorColors.Print(color.Text(label), terminal.Plain.Text(" "+text+"\n"))
}

// PrintingTo returns a copy of a whose results go to w.
func (a *App) PrintingTo(w io.Writer) *App {
	redirected := *a
	redirected.Stdout, redirected.Data = w, w
	return &redirected
}
