package sources

import (
	"cmp"
	"context"
	"errors"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/builder/internal/jobs"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

// Policies knows the rules of each namespace.
type Policies interface {
	Rules(ctx context.Context, namespace string) (policy.Rules, error)
}

// jobSettings returns those of the namespace's Jobs.
func (p *pass) jobSettings() jobs.Settings {
	return jobs.Settings{Image: cmp.Or(p.rules.Injection().Sidecar.Image, p.FetcherImage), Storage: p.JobStorage}
}

// checkPolicy refuses a Job for a part of the spec, or for a pool, that is older than a
// Policy it breaks. A Job takes its pool's image, nodes and runtime class.
func (p *pass) checkPolicy(field string, pool *pool) error {
	if err := refusal(p.rules.Check(p.function).Below(field)); err != nil {
		return err
	}
	if denial := p.rules.Check(pool.deployment).Denial(); denial != "" {
		return prepare.Fail(api.ReasonPolicyViolation, "no Job is started for the pool's Deployment %q: %s", pool.deployment.Name, denial)
	}
	return nil
}

// checkSize refuses a source that has turned out too large.
func (p *pass) checkSize(size int64) error {
	return refusal(p.rules.CheckFetched(&p.function.Spec.Source, size))
}

// checkStoredSize is checkSize for what the store holds.
func (p *pass) checkStoredSize(ctx context.Context, digest string) error {
	if len(p.rules.Names()) == 0 {
		return nil
	}
	switch size, err := p.Store.Stat(ctx, p.function.Namespace, digest); {
	case errors.Is(err, blobs.ErrNotFound):
		return err
	case err != nil:
		return storeUnavailable(err)
	default:
		return p.checkSize(size)
	}
}

func refusal(violations policy.Violations) error {
	if denial := violations.Denial(); denial != "" {
		return prepare.Fail(api.ReasonPolicyViolation, "%s", denial)
	}
	return nil
}
