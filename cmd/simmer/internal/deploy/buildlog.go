package deploy

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

// A buildLog shows the log of the build that is waited for.
type buildLog struct {
	*cluster.Connection
	// job is the last build that was seen under way, and shown the last whose log was shown.
	job, shown string
}

// follow returns at once, or when a build that has begun has ended. The wait goes
// on whatever happens to the log, and the next poll tries again.
func (b *buildLog) follow(ctx context.Context, fn *v1alpha1.Function) {
	if status := cluster.SourceStatus(fn); status != nil && status.Build != nil && status.Build.Job != "" {
		b.job = status.Build.Job
	}
	if b.job == b.shown {
		return
	}
	if err := b.show(ctx); apierrors.IsForbidden(err) {
		b.Warn("the build's log cannot be shown: " + err.Error())
	}
}

func (b *buildLog) show(ctx context.Context) error {
	// An earlier attempt had the same name, and its pod may linger.
	var job batchv1.Job
	if err := b.Client.Get(ctx, b.Key(b.job), &job); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := b.Client.List(ctx, &pods, client.InNamespace(b.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}); err != nil {
		return err
	}
	if len(pods.Items) == 0 || !slices.ContainsFunc(pods.Items[0].Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == api.JobBuild && (c.State.Running != nil || c.State.Terminated != nil)
	}) {
		return nil
	}
	core, err := corev1client.NewForConfig(b.Config)
	if err != nil {
		return err
	}
	log, err := core.Pods(b.Namespace).GetLogs(pods.Items[0].Name, &corev1.PodLogOptions{Container: api.JobBuild, Follow: true}).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	b.shown = b.job
	fmt.Fprintf(b.Log, "Log of Job %s:\n", b.job)
	_, err = io.Copy(b.Log, log)
	return err
}

// trim drops the end of the log from the message of a failed build, if it has been shown.
func (b *buildLog) trim(s cluster.State) cluster.State {
	if b.shown != "" && b.shown == b.job && (s.Reason == api.ReasonBuildFailed || s.Reason == api.ReasonBuildTimeout) {
		s.Message, _, _ = strings.Cut(s.Message, "\n")
	}
	return s
}
