package env

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command/function"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/spec/adoption"
)

// warmTimeout bounds how long a function that gets no instance holds its application back.
const warmTimeout = 30 * time.Second

func newReleaseCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NAME",
		Short: "Undo the adoption of a Deployment",
		Long: `Have the Deployment NAME run its application again, and delete its copy, NAME-pool,
and the pods that functions have claimed from either. The function and the route
that --serve made go last, once the application is ready. To undo only a copy,
give the copy's name.

If functions of your own would be left with no pool, the command changes nothing.`,
		Example: `  # See what would change
  simmer env release web --dry-run

  # Also delete the functions that run in its pool
  simmer env release web --delete-functions`,
		ValidArgsFunction: a.CompleteNames("Deployment"),
	}
	var flags cli.WriteFlags
	deleteFunctions := cmd.Flags().Bool("delete-functions", false, "Delete the functions that would be left with no pool")
	flags.AddDryRunTo(cmd)
	flags.AddWaitTo(cmd, "Wait until the application is ready, and the claimed pods are gone", cluster.DefaultWaitTimeout)
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		return release(cmd.Context(), a, name, flags, *deleteFunctions)
	})
}

func release(ctx context.Context, a *cli.App, name string, flags cli.WriteFlags, deleteFunctions bool) error {
	if err := a.Connect(); err != nil {
		return err
	}
	found, err := findAdopted(ctx, a, name)
	if err != nil {
		return err
	}
	if len(found.stranded) > 0 && !deleteFunctions {
		var names []string
		for _, fn := range found.stranded {
			names = append(names, fn.Name)
		}
		return clierr.WithHint(fmt.Errorf("these functions would be left with no pool: %s", strings.Join(names, ", ")),
			"%s Move each with %s, or add --delete-functions.", nothingChanged, a.Suggest("function update NAME --env ENVIRONMENT"))
	}
	err = cluster.DryRunFirst(ctx, flags.DryRun, func(ctx context.Context, mode cluster.DryRun) error {
		quiet, connection := a.PrintingTo(io.Discard), *a.Connection
		connection.Warn = func(...string) {}
		quiet.Connection = &connection
		return releaser{found, quiet, cli.WriteFlags{WriteOptions: cluster.WriteOptions{DryRun: mode}}}.run(ctx)
	})
	if err != nil {
		return clierr.WithHint(err, nothingChanged)
	}
	if !found.inPlace && found.copy == nil && found.served == nil && found.route == nil {
		fmt.Fprintf(a.Stderr, "Deployment %s is not adopted.\n", name)
	}
	err = releaser{found, a, flags}.run(ctx)
	return clierr.WithHint(err, "To go on, run the same command again. With --wait=false it waits for nothing.")
}

// A releaser takes the steps of a release. What a later run needs in order to find
// the rest is removed last.
type releaser struct {
	*adopted
	a     *cli.App
	flags cli.WriteFlags
}

func (r releaser) run(ctx context.Context) error {
	// These go first, since only their pool's label tells them from other functions.
	steps := []func(context.Context) error{r.deleteStranded}
	if cause := r.exclusive(); cause == "" {
		steps = append(steps, r.keepWarm, r.restore, r.awaitApplication, r.deleteServed, r.deleteCopy, r.deleteClaimed)
	} else {
		if r.served != nil {
			r.a.Warn(fmt.Sprintf("deployment %s has %s, so its function stops before the application starts", r.app.Name, cause))
		}
		steps = append(steps, r.deleteServed, r.deleteCopy, r.deleteClaimed, r.restore, r.awaitApplication, r.deleteClaimed)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r releaser) exclusive() string {
	if !r.inPlace {
		return ""
	}
	return pool.Exclusive(r.app)
}

func (r releaser) deleteStranded(ctx context.Context) error {
	for _, fn := range r.stranded {
		if err := function.Delete(ctx, r.a, r.flags, fn); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// keepWarm gives the served function an instance, which takes the route's calls once there is no pool to claim from.
func (r releaser) keepWarm(ctx context.Context) error {
	if !r.inPlace || r.served == nil || !r.flags.ShouldWait() || !meta.IsStatusConditionTrue(r.served.Status.Conditions, v1alpha1.ConditionReady) {
		return nil
	}
	_, err := r.a.Edit(ctx, r.flags.DryRun, r.served, func() error {
		r.served.Spec.Scaling.MinInstances = max(r.served.Spec.Scaling.MinInstances, 1)
		return nil
	})
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, warmTimeout)
	defer cancel()
	err = r.await(limited, "function "+r.served.Name, func(ctx context.Context) (cluster.State, error) {
		var pods corev1.PodList
		err := r.a.Client.List(ctx, &pods, client.InNamespace(r.a.Namespace), client.MatchingLabels{api.LabelFunction: r.served.Name})
		if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pool.IsReady(&pod) }) {
			return cluster.State{Reason: api.ReasonReady}, err
		}
		return cluster.State{Message: "it has no instance yet"}, err
	})
	if clierr.CodeOf(err) == clierr.ExitTimeout {
		r.a.Warn(fmt.Sprintf("function %s got no instance, so its calls fail from now on", r.served.Name))
		return nil
	}
	return err
}

// restore leaves it to the webhook to take the marks out of the template, and to poolctl to give back replicas that it added.
func (r releaser) restore(ctx context.Context) error {
	if !r.inPlace {
		return nil
	}
	r.a.SkipWarning(adoption.ClaimedPodsRemain)
	deployment := r.app.DeepCopy()
	_, err := r.a.Edit(ctx, r.flags.DryRun, deployment, func() error {
		pool.Unmark(&deployment.ObjectMeta)
		return nil
	})
	if err != nil {
		return err
	}
	return r.a.PrintChanges(r.flags, cluster.Change{Object: deployment, Verb: "released"})
}

func (r releaser) awaitApplication(ctx context.Context) error {
	switch {
	case !r.inPlace && r.served == nil:
		return nil
	case r.app == nil || ptr.Deref(r.app.Spec.Replicas, 1) == 0:
		if r.served != nil {
			r.a.Warn(fmt.Sprintf("nothing will run the application, since deployment %s is gone or has no replicas", r.served.Name))
		}
		return nil
	case !r.flags.ShouldWait():
		return nil
	}
	return r.await(ctx, "deployment "+r.app.Name, func(ctx context.Context) (cluster.State, error) {
		var deployment appsv1.Deployment
		err := r.a.Client.Get(ctx, r.a.Key(r.app.Name), &deployment)
		if pending, stalled := pool.Rollout(&deployment); pending != "" {
			return cluster.State{Message: pending, Failed: stalled}, err
		}
		return cluster.State{Reason: api.ReasonReady}, err
	})
}

func (r releaser) deleteServed(ctx context.Context) error {
	if r.route != nil {
		if err := cli.DeleteAndPrint(ctx, r.a, r.flags, r.route); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if r.served == nil {
		return nil
	}
	return client.IgnoreNotFound(function.Delete(ctx, r.a, r.flags, r.served))
}

func (r releaser) deleteCopy(ctx context.Context) error {
	if r.copy == nil {
		return nil
	}
	return client.IgnoreNotFound(cli.DeleteAndPrint(ctx, r.a, r.flags, r.copy))
}

// deleteClaimed is needed for the functions that stay, whose pods have the application's
// labels. A pod finishes its calls when it is deleted.
func (r releaser) deleteClaimed(ctx context.Context) error {
	sweep := func(ctx context.Context) (cluster.State, error) {
		pods, err := pool.ClaimedFrom(ctx, r.a.Client, r.a.Namespace, r.sources...)
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil && err == nil {
				err = client.IgnoreNotFound(r.a.Delete(ctx, r.flags.DryRun, &pod))
			}
		}
		if len(pods) > 0 {
			return cluster.State{Message: fmt.Sprintf("claimed pods that are still stopping: %d", len(pods))}, err
		}
		return cluster.State{Reason: api.ReasonReady}, err
	}
	if !r.flags.ShouldWait() {
		_, err := sweep(ctx)
		return err
	}
	return r.await(ctx, "the release", sweep)
}

func (r releaser) await(ctx context.Context, what string, read func(context.Context) (cluster.State, error)) error {
	ctx, cancel := context.WithTimeout(ctx, r.flags.WaitTimeout)
	defer cancel()
	_, err := r.a.Await(ctx, what, read)
	return err
}
