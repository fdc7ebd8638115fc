package sources

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/builder/internal/jobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/spec/pooltemplate"
)

// A pool is what Jobs take from a Deployment, and that Deployment.
type pool struct {
	*jobs.Pool
	deployment *appsv1.Deployment
}

// pool returns the function's pool. Of several Deployments the oldest counts, so
// that adding one rebuilds nothing.
func (p *pass) pool(ctx context.Context) (*pool, error) {
	var list appsv1.DeploymentList
	environment := p.function.Spec.Environment
	if err := p.Client.List(ctx, &list, client.InNamespace(p.function.Namespace), client.MatchingFields{byEnvironment: environment}); err != nil {
		return nil, fmt.Errorf("list pools: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b appsv1.Deployment) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range list.Items {
		pooltemplate.Add(&list.Items[i].Spec.Template, p.rules.Injection().Pod)
		if found := jobs.PoolOf(&list.Items[i].Spec.Template); found != nil {
			return &pool{found, &list.Items[i]}, nil
		}
	}
	return nil, prepare.Fail(api.ReasonEnvironmentNotFound, "no Deployment in this namespace has the label %s=%s on its pod template; add it, or correct spec.environment",
		api.LabelEnvironment, environment)
}
