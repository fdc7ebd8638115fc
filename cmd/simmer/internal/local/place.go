//go:build unix

package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/source"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/control"
)

// place copies the source into dir and builds it, and returns the command that loads it. The copy
// lacks what a pod would, and what the function writes there is no change. An error is a *failure.
func (s *supervisor) place(ctx context.Context, dir string) (control.Load, error) {
	load := control.Load{
		Type: "load", Dir: filepath.Join(dir, "deployarchive"), Handler: s.Handler, Interface: s.Interface, Command: s.Command, Env: s.Env,
		Namespace: namespace, Function: s.Name, Revision: strconv.Itoa(s.revision),
		Token: rand.Text(), Concurrency: s.Concurrency, TimeoutMs: s.Timeout.Milliseconds(),
	}
	if s.Debug && !s.needsBuild() && s.loadInPlace(&load) {
		return load, nil
	}
	warnings, err := source.Place(ctx, s.Source, load.Dir)
	for _, warning := range warnings {
		if !slices.Contains(s.warned, warning) {
			s.warned = append(s.warned, warning)
			s.logf("warning: %s", warning)
		}
	}
	if err != nil {
		return load, &failure{reason: api.ReasonInvalidSource, message: err.Error()}
	}
	if err := s.build(ctx, &load); err != nil {
		return load, &failure{reason: api.ReasonBuildFailed, message: err.Error()}
	}
	return load, nil
}

// loadInPlace points load at the source itself, unless a loader would change
// that: exec rewrites scripts, and the others rename a lone file with no extension.
func (s *supervisor) loadInPlace(load *control.Load) bool {
	if runtime, _ := runtimes.Lookup(s.Runtime); !runtime.Interpreted() {
		return false
	}
	if entries, err := os.ReadDir(s.Source); err == nil {
		if len(entries) == 1 && filepath.Ext(entries[0].Name()) == "" && !entries[0].IsDir() {
			return false
		}
	} else if slices.Contains(runtimes.Extensions(), filepath.Ext(s.Source)) {
		load.Handler = cmp.Or(s.Handler, filepath.Base(s.Source))
	} else {
		return false
	}
	load.Dir = s.loader.Dir
	return true
}
