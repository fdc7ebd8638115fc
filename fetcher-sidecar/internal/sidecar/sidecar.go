// Package sidecar puts the fetcher's parts together.
package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"simmer.dev/simmer/fetcher-sidecar/internal/control"
	"simmer.dev/simmer/fetcher-sidecar/internal/fission"
	"simmer.dev/simmer/fetcher-sidecar/internal/instance"
	"simmer.dev/simmer/fetcher-sidecar/internal/loader"
	"simmer.dev/simmer/fetcher-sidecar/internal/statedir"
	"simmer.dev/simmer/internal/rpc"
)

// maxConnections, for each port, keeps strangers from exhausting the fetcher's
// memory. poolctl and the kubelet need one each.
const maxConnections = 64

// Config describes the pod.
type Config struct {
	// Control serves poolctl.
	Control net.Listener
	// Hooks serves the kubelet in plain HTTP, and commands nothing.
	Hooks net.Listener

	RuntimeContainer string
	RuntimePort      int
	// Loader names the loader that the runtime runs. Without one it speaks that
	// version of Fission's Protocol, and announces WebSockets to CallbackAddress.
	Loader          string
	Protocol        string
	CallbackAddress string

	// SharedDir is mounted at the same path in the runtime container.
	SharedDir string
	StateDir  string
	TokenFile string
	// SecretsDir and ConfigsDir are shared like SharedDir, but may not exist.
	SecretsDir, ConfigsDir string
	// Roots is Simmer's CA, in PEM, as it was when the pod was made.
	Roots []byte

	Log *slog.Logger
}

// Run runs the fetcher until ctx ends. It then returns at once: the kubelet
// stops a sidecar only after the runtime, so there is nothing to wait for.
func Run(ctx context.Context, cfg Config) error {
	volume, err := os.OpenRoot(cfg.SharedDir)
	if err != nil {
		return fmt.Errorf("open the shared volume: %w", err)
	}
	defer volume.Close()

	group, life := errgroup.WithContext(ctx)
	hooks := http.NewServeMux()
	hooks.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})

	var in *instance.Instance
	storeTried := func(err error) { in.StoreTried(err) }
	var driveRuntime func() error
	if cfg.Loader != "" {
		runtime, err := loader.Install(life, volume, cfg.Loader, cfg.Log)
		if err != nil {
			return err
		}
		defer runtime.Close()
		in, err = instance.New(life, newProvisioner(runtime, volume, cfg, storeTried), statedir.Dir(cfg.StateDir), cfg.Log)
		if err != nil {
			return err
		}
		driveRuntime = func() error { return runtime.Run(life, in) }
	} else {
		runtime := fission.New(volume, fission.Config{Port: cfg.RuntimePort, Protocol: cfg.Protocol, CallbackAddress: cfg.CallbackAddress}, cfg.Log)
		hooks.HandleFunc("GET /drain", runtime.Drain)
		in, err = instance.New(life, newProvisioner(runtime, volume, cfg, storeTried), statedir.Dir(cfg.StateDir), cfg.Log)
		if err != nil {
			return err
		}
		// This is read before any claim can arrive.
		status, _ := in.Status()
		resume := status.GetClaim() != nil || status.GetFailure() != nil
		driveRuntime = func() error {
			runtime.Run(life, in, resume)
			return nil
		}
	}
	defer in.Wait()

	controlServer, err := control.NewServer(control.Config{
		Instance:  in,
		Runtime:   &rpc.Runtime{Container: cfg.RuntimeContainer, Port: int32(cfg.RuntimePort), Loader: cfg.Loader != "", KnowsConfigAndBlob: true, KnowsCommand: true, FreesUpgradedCalls: true},
		Roots:     cfg.Roots,
		StateDir:  statedir.Dir(cfg.StateDir),
		TokenFile: cfg.TokenFile,
	})
	if err != nil {
		return err
	}
	hookServer := &http.Server{Handler: hooks, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 10 * time.Second, MaxHeaderBytes: 8 << 10}

	group.Go(driveRuntime)
	group.Go(func() error {
		return controlServer.Serve(closeWith(life, netutil.LimitListener(cfg.Control, maxConnections)))
	})
	group.Go(func() error { return hookServer.Serve(netutil.LimitListener(cfg.Hooks, maxConnections)) })
	group.Go(func() error {
		<-life.Done()
		controlServer.Stop()
		return hookServer.Close()
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}
