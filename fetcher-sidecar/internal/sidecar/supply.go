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

// A supplied runtime gets what either kind needs before it can place the code.
type supplied struct {
	instance.Runtime
	pod   configure.Pod
	store source.Downloader
}

func supply(runtime instance.Runtime, volume *os.Root, cfg Config) supplied {
	return supplied{
		Runtime: runtime,
		pod:     configure.Pod{SecretsDir: cfg.SecretsDir, ConfigsDir: cfg.ConfigsDir, Env: cfg.Loader != ""},
		store: source.Downloader{Volume: volume, Roots: func() []byte {
			roots, _ := control.Roots(statedir.Dir(cfg.StateDir), cfg.Roots) // With none, the download fails and says so.
			return roots
		}},
	}
}

// Place writes the function's files, downloads its code unless that came with the
// claim, and has the runtime lay the code out.
func (s supplied) Place(ctx context.Context, req *rpc.ClaimRequest) *rpc.Failure {
	if failure := s.pod.Configure(req.GetConfig()); failure != nil {
		return failure
	}
	if blob := req.GetSource().GetBlob(); blob != nil {
		defer s.store.CleanUp()
		if failure := s.store.Download(ctx, blob); failure != nil {
			return failure
		}
	}
	return s.Runtime.Place(ctx, req)
}
