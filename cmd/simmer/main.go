// Command simmer manages functions, routes and pools from a terminal.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the kubeconfigs that kubectl accepts
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/cmd/simmer/internal/command"
)

func main() {
	// What the client libraries log, they also return, and the commands word it.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is blocked, as on reading a terminal.
	context.AfterFunc(ctx, stop)
	os.Exit(command.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
