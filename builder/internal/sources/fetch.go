package sources

import (
	"context"
	"errors"
	"strings"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/builder/internal/jobs"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

const defaultPollInterval = 5 * time.Minute

// fetch brings the source into the store. While status.Fetched is set, it is what
// the spec's source gave at some time.
func (p *pass) fetch(ctx context.Context) error {
	source, status := p.function.Spec.Source.DeepCopy(), p.status
	interval := pollInterval(source)
	if source.Git != nil {
		source.Git.PollInterval = nil
	}
	var fresh bool
	status.Fetch, fresh = p.resume(status.Fetch, jobs.Hash(source))
	if fresh {
		status.Resolved, status.Fetched, status.DependencyFiles, status.Job = "", nil, nil, ""
	}
	if status.Fetched != nil {
		// A store that cannot be asked is no reason to disturb a function.
		if _, err := p.Store.Stat(ctx, p.function.Namespace, status.Fetched.Digest); errors.Is(err, blobs.ErrNotFound) {
			status.Fetched, status.Fetch = nil, &v1alpha1.SourceStep{Key: status.Fetch.Key}
		}
	}
	switch {
	case source.ConfigMap != nil:
		return p.readConfigMap(ctx, source.ConfigMap.Name)
	case source.URL != nil, source.OCI != nil, source.Git != nil:
		return p.fetchRemote(ctx, source, interval)
	case status.Fetched != nil:
		succeed(status.Fetch)
		return nil
	case source.Upload != nil:
		return p.awaitUpload(ctx, source.Upload)
	case len(source.Archive) > 0:
		return p.storeContent(ctx, source.Archive, "")
	}
	files := map[string][]byte{}
	for name, text := range source.Files {
		files[name] = []byte(text)
	}
	return p.storeFiles(ctx, files)
}

// pollInterval is 0 for a source that cannot change, or is not to be followed.
func pollInterval(source *v1alpha1.Source) time.Duration {
	switch git := source.Git; {
	case git == nil || prepare.IsCommit(git.Ref):
		return 0
	case git.PollInterval == nil:
		return defaultPollInterval
	default:
		return git.PollInterval.Duration
	}
}

func (p *pass) awaitUpload(ctx context.Context, upload *v1alpha1.UploadSource) error {
	blob := v1alpha1.Blob{Digest: blobs.DigestPrefix + upload.SHA256, FileName: upload.FileName}
	err := p.useStored(ctx, blob.Digest, blob)
	if errors.Is(err, blobs.ErrNotFound) {
		return prepare.Fail(api.ReasonAwaitingUpload, "the store does not have the code yet; send it with: simmer function update %s --code PATH", p.function.Name)
	}
	return err
}

func (p *pass) fetchRemote(ctx context.Context, source *v1alpha1.Source, interval time.Duration) error {
	step := p.status.Fetch
	switch {
	case interval > 0:
		defer p.planPoll(step, interval)
	case p.status.Fetched != nil:
		succeed(step)
		return nil
	default: // If the store has lost what was fetched, the pin still holds.
		source = new(prepare.Pin(source, p.status))
	}
	if !p.due(step, p.status.Fetched != nil) {
		return nil
	}
	var known string
	if p.status.Fetched != nil {
		known = p.status.Resolved
	}
	// The store may have a download with that checksum, as after a rollback.
	if url := source.URL; url != nil && url.SHA256 != "" && step.Job == "" {
		digest := blobs.DigestPrefix + strings.ToLower(url.SHA256)
		if err := p.useStored(ctx, digest, v1alpha1.Blob{Digest: digest}); !errors.Is(err, blobs.ErrNotFound) {
			return err
		}
	}
	outcome, err := p.runFetch(ctx, source, known)
	switch {
	case err != nil:
		return err
	case outcome == nil:
		return nil
	case outcome.Failure != nil:
		p.fail(step, outcome.Failure, fetchBackoff)
		return nil
	case outcome.Fetched == nil:
		succeed(step)
		return nil
	}
	err = p.useStored(ctx, outcome.Resolved, *outcome.Fetched)
	if errors.Is(err, blobs.ErrNotFound) {
		p.fail(step, prepare.Fail(api.ReasonStoreUnavailable, "the store has lost what Job %s fetched", step.Job), fetchBackoff)
		return nil
	}
	if refused, ok := errors.AsType[*prepare.Error](err); ok && refused.Reason == api.ReasonPolicyViolation {
		p.fail(step, refused, fetchBackoff) // The next attempt may bring something smaller.
		return nil
	}
	return err
}

func (p *pass) runFetch(ctx context.Context, source *v1alpha1.Source, known string) (*prepare.Outcome, error) {
	pool, err := p.pool(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.checkPolicy("spec.source", pool); err != nil {
		return nil, err
	}
	return p.run(ctx, p.status.Fetch, jobs.Fetch(p.function, source, known, p.rules.SourceHosts(), pool.Pool, p.jobSettings()))
}

// planPoll sees that the next fetch is no further off than interval, which may have changed.
func (p *pass) planPoll(step *v1alpha1.SourceStep, interval time.Duration) {
	idle := step.Job == "" && (step.Failures > 0 || p.status.Fetched != nil)
	if idle && (step.NextTime == nil || p.timeAfter(interval).Before(step.NextTime)) {
		step.NextTime = p.timeAfter(interval)
	}
}
