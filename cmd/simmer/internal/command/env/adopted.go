package env

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/spec/routeowner"
)

// adopted is all that is left of the adoptions of one Deployment. Any part may be
// missing, as after a command that was interrupted.
type adopted struct {
	// app is the application's Deployment, and inPlace is true if that is to stop being a pool.
	app     *appsv1.Deployment
	inPlace bool
	copy    *appsv1.Deployment
	// sources names the Deployments whose claimed pods must go.
	sources []string
	// served is the function that --serve made. route is set if deleting that would leave its route.
	served *v1alpha1.Function
	route  *v1alpha1.Route
	// stranded are the user's own functions that no other pool would run.
	stranded []*v1alpha1.Function
}

// findAdopted takes the name of an application, or that of its copy for the copy alone.
func findAdopted(ctx context.Context, a *cli.App, name string) (*adopted, error) {
	var list appsv1.DeploymentList
	if err := a.Client.List(ctx, &list, client.InNamespace(a.Namespace)); err != nil {
		return nil, fmt.Errorf("list deployments: %w", err)
	}
	deployments := map[string]*appsv1.Deployment{}
	for _, deployment := range list.Items {
		deployments[deployment.Name] = &deployment
	}
	found, appName := &adopted{}, name
	if named := deployments[name]; named == nil || pool.IsCopy(named) {
		appName = strings.TrimSuffix(name, pool.CopySuffix)
	}
	found.app = deployments[appName]
	if sibling := deployments[appName+pool.CopySuffix]; sibling == nil || pool.IsCopy(sibling) {
		found.copy, found.sources = sibling, []string{appName + pool.CopySuffix}
	}
	if appName == name {
		if err := found.addInPlace(name); err != nil {
			return nil, err
		}
	}

	// An environment that has another Deployment keeps its functions.
	leaving, staying := sets.New[string](), sets.New[string]()
	for _, deployment := range deployments {
		if slices.Contains(found.sources, deployment.Name) {
			leaving.Insert(pool.EnvironmentOf(deployment))
		} else {
			staying.Insert(pool.EnvironmentOf(deployment))
		}
	}
	if err := found.addFunctions(ctx, a, appName, leaving, staying); err != nil {
		return nil, err
	}
	if found.app == nil && found.copy == nil && found.served == nil && found.route == nil {
		return nil, notADeployment(ctx, a, name, list.Items)
	}
	return found, nil
}

func (f *adopted) addInPlace(name string) error {
	if f.app != nil {
		template, err := pool.OwnTemplate(f.app)
		if err != nil {
			return err
		}
		if template.Labels[api.LabelEnvironment] != "" {
			if f.copy != nil {
				return nil
			}
			return fmt.Errorf("deployment %s was not adopted: its own template makes it a pool, so edit that, or run 'kubectl delete deployment -n %s %[1]s'",
				name, f.app.Namespace)
		}
		unmarked := f.app.ObjectMeta.DeepCopy()
		pool.Unmark(unmarked)
		f.inPlace = !equality.Semantic.DeepEqual(*unmarked, f.app.ObjectMeta)
	}
	f.sources = append(f.sources, name)
	return nil
}

func (f *adopted) addFunctions(ctx context.Context, a *cli.App, appName string, leaving, staying sets.Set[string]) error {
	var functions v1alpha1.FunctionList
	if err := a.Client.List(ctx, &functions, client.InNamespace(a.Namespace)); err != nil {
		return fmt.Errorf("list functions: %w", err)
	}
	kept := false
	for _, fn := range functions.Items {
		// One that has been given a source holds its user's work.
		serves := fn.Labels[pool.LabelAdoptedFrom] == appName && fn.Name == appName && fn.Spec.Source.IsZero()
		switch environment := fn.Spec.Environment; {
		case serves && f.app != nil && !f.inPlace && pool.EnvironmentOf(f.app) == environment:
			kept = true // Only the copy goes, and the application's own pool runs it.
		case serves && (leaving.Has(environment) || !staying.Has(environment)):
			f.served = &fn
		case leaving.Has(environment) && !staying.Has(environment):
			f.stranded = append(f.stranded, &fn)
		case fn.Name == appName:
			kept = true
		}
	}
	// A route that came from a printed manifest has no owner.
	route, err := find[v1alpha1.Route](ctx, a, appName)
	if route != nil && !kept && route.Labels[pool.LabelAdoptedFrom] == appName && !routeowner.Repointed(route) {
		if _, owned := routeowner.Of(route); !owned {
			f.route = route
		}
	}
	return err
}

func notADeployment(ctx context.Context, a *cli.App, name string, deployments []appsv1.Deployment) error {
	err := a.NotFound(ctx, "Deployment", name)
	if at := slices.IndexFunc(deployments, func(d appsv1.Deployment) bool { return pool.EnvironmentOf(&d) == name }); at >= 0 {
		return clierr.WithHint(err, "The environment of that name has the Deployment %s.", deployments[at].Name)
	}
	return err
}
