//go:build unix

package local

import (
	"context"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// shareTerminal lets several goroutines use config's output. The context that it
// returns also ends when that output is gone: the terminal or the pipe has closed.
func shareTerminal(ctx context.Context, config *Config) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		hungUp, release := signal.NotifyContext(ctx, syscall.SIGHUP)
		context.AfterFunc(hungUp, stop)
		context.AfterFunc(ctx, release)
	}
	// Unless it is caught, a write to a closed pipe ends this process before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var printing sync.Mutex
	config.Stdout, config.Stderr = sharedWriter{config.Stdout, &printing, stop}, sharedWriter{config.Stderr, &printing, stop}
	return ctx, stop
}

type sharedWriter struct {
	to     io.Writer
	mu     *sync.Mutex
	failed func()
}

func (w sharedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.to.Write(p)
	if err != nil {
		w.failed()
	}
	return n, err
}
