package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/builder/internal/jobs"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

// build sets status.Artifact once the fetched source has been built, or needs no
// build. Until then it leaves status.Build set.
func (p *pass) build(ctx context.Context) error {
	status, spec := p.status, cmp.Or(p.function.Spec.Build, &v1alpha1.Build{})
	asFetched := func() error {
		status.Build, status.Artifact, status.Job = nil, status.Fetched, ""
		return nil
	}
	explicit := prepare.Explicit(spec)
	if spec.Disabled || !explicit && len(status.DependencyFiles) == 0 {
		return asFetched()
	}
	pool, err := p.pool(ctx)
	if err != nil {
		// A pool that is deleted, or made anew, takes nothing from what was built.
		if before := p.function.Status.Source; p.edited || before.Artifact == nil || *before.Fetched != *status.Fetched {
			status.Build, status.Artifact, status.Job = &v1alpha1.SourceStep{}, nil, ""
		}
		status.Build = cmp.Or(status.Build, &v1alpha1.SourceStep{})
		return err
	}
	work := p.work(spec, pool.Pool)
	if !explicit && len(work.Install) == 0 {
		return asFetched()
	}

	// The key holds all that shapes the result, and nothing of the function's own,
	// so that functions share it.
	key := jobs.Hash(status.Fetched.Digest, work, cmp.Or(spec.Image, pool.Image), pool.Architecture, spec.Env, spec.EnvFrom, spec.Secrets, spec.SecurityContext)
	var fresh bool
	status.Build, fresh = p.resume(status.Build, key)
	if fresh {
		status.Artifact, status.Job = nil, ""
	}
	step := status.Build
	if found, err := p.findArtifact(ctx, pool.Pool); found || err != nil || !p.due(step, false) {
		return err
	}
	if err := p.checkPolicy("spec.build", pool); err != nil {
		return err
	}
	plan := jobs.Build(p.function.Namespace, status.Fetched.Digest, key, spec, work, pool.Pool, p.jobSettings())
	outcome, err := p.run(ctx, step, plan)
	if err != nil {
		return err
	}
	status.Job = plan.Name
	switch {
	case outcome == nil:
	case outcome.Failure != nil:
		p.fail(step, outcome.Failure, buildBackoff)
	default:
		if found, err := p.findArtifact(ctx, pool.Pool); found || err != nil {
			return err
		}
		p.fail(step, prepare.Fail(api.ReasonStoreUnavailable, "the store has lost what Job %s built", plan.Name), buildBackoff)
	}
	return nil
}

func (p *pass) work(spec *v1alpha1.Build, pool *jobs.Pool) prepare.Build {
	source := &p.function.Spec.Source
	work := prepare.Build{
		FileName: p.status.Fetched.FileName,
		// Others were packed from the very folder that the spec names.
		Unwrap:  len(source.Files) == 0 && source.Git == nil && (source.OCI == nil || source.OCI.Path == ""),
		Command: spec.Command,
	}
	if len(work.Command) == 0 {
		work.Runtime = pool.Runtime
		work.Install = prepare.Plan(p.status.DependencyFiles, pool.Runtime, prepare.Explicit(spec))
		// Those files were looked for below any folder that wraps the source.
		work.Unwrap = work.Unwrap || len(work.Install) > 0
	}
	return work
}

// findArtifact ends the build if the store has its result, whoever built that.
func (p *pass) findArtifact(ctx context.Context, pool *jobs.Pool) (found bool, err error) {
	status := p.status
	stored, err := p.Store.Lookup(ctx, p.function.Namespace, status.Build.Key)
	switch {
	case errors.Is(err, blobs.ErrNotFound):
		status.Artifact = nil
		return false, nil
	case status.Artifact != nil && (err != nil || stored.Digest == status.Artifact.Digest):
		succeed(status.Build)
		return true, nil
	case err != nil:
		return false, p.storeError(err)
	}
	content, err := p.Store.Get(ctx, p.function.Namespace, stored.Digest)
	if err != nil {
		return false, p.storeError(err)
	}
	defer content.Close()
	start, err := io.ReadAll(io.LimitReader(content, 512))
	if err != nil {
		return false, p.storeError(err)
	}
	status.Artifact = &v1alpha1.Blob{Digest: stored.Digest, Size: stored.Size}
	if archive.Detect(bytes.NewReader(start)) == archive.Unknown {
		status.Artifact.FileName = resultName(status.Fetched.FileName, pool.Runtime)
	}
	succeed(status.Build)
	return true, nil
}

// storeError does not let the store's absence replace the reason why a build failed.
func (p *pass) storeError(err error) error {
	if step := p.status.Build; step.Failures > 0 && !p.due(step, false) {
		return nil
	}
	return storeUnavailable(err)
}

// resultName names a result that is one file, so that the pool's loader finds it.
func resultName(source, runtimeName string) string {
	runtime, _ := runtimes.Lookup(runtimeName)
	if slices.Contains(runtime.Extensions, path.Ext(source)) {
		return source
	}
	return cmp.Or(runtime.DefaultFile, "main")
}
