package sidecar

import (
	"context"
	"os"

	"simmer.dev/simmer/fetcher-sidecar/internal/configure"
	"simmer.dev/simmer/fetcher-sidecar/internal/control"
	"simmer.dev/simmer/fetcher-sidecar/internal/instance"
	"simmer.dev/simmer/fetcher-sidecar/internal/source"
	"simmer.dev/simmer/fetcher-sidecar/internal/statedir"
	"simmer.dev/simmer/internal/rpc"
)

// A provisioner wraps a runtime of either kind, and gets what that needs before it can place the code.
type provisioner struct {
	instance.Runtime
	pod   configure.Pod
	store source.Downloader
}

func newProvisioner(runtime instance.Runtime, volume *os.Root, cfg Config, storeTried func(error)) provisioner {
	return provisioner{
		Runtime: runtime,
		pod:     configure.Pod{SecretsDir: cfg.SecretsDir, ConfigsDir: cfg.ConfigsDir, Loader: cfg.Loader != ""},
		store: source.Downloader{Volume: volume, Tried: storeTried, Roots: func() []byte {
			roots, _ := control.Roots(statedir.Dir(cfg.StateDir), cfg.Roots) // With none, the download fails and says so.
			return roots
		}},
	}
}

// Place writes the function's files, downloads its code unless that came with the
// claim, and has the runtime lay the code out.
func (p provisioner) Place(ctx context.Context, req *rpc.ClaimRequest) *rpc.Failure {
	if failure := p.pod.Configure(req); failure != nil {
		return failure
	}
	if blob := req.GetSource().GetBlob(); blob != nil {
		defer p.store.CleanUp()
		if failure := p.store.Download(ctx, blob); failure != nil {
			return failure
		}
	}
	return p.Runtime.Place(ctx, req)
}
