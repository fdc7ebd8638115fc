package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/event"
	"simmer.dev/simmer/internal/source/prepare"
)

// Progress is how a Job stands.
type Progress struct {
	// Outcome is set once the Job has ended.
	Outcome *prepare.Outcome
	// Stuck says why a Job cannot get on. It may yet, when the cause is removed.
	Stuck *prepare.Error
	// Starting is true while only an Event, which nothing watches, could tell of trouble.
	Starting bool
}

// maxListed is far above what a Job has, but a tenant can make any number of pods that name it.
const maxListed = client.Limit(20)

// Observe reads a Job's progress. It goes by the pod where there is one, which
// knows more, and sooner.
func Observe(ctx context.Context, reader client.Reader, job *batchv1.Job) (Progress, error) {
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}, maxListed); err != nil {
		return Progress{}, fmt.Errorf("list the pods of Job %s: %w", job.Name, err)
	}
	if outcome := outcomeOf(job, pods.Items); outcome != nil {
		return Progress{Outcome: outcome}, nil
	}
	if len(pods.Items) == 0 {
		message, err := event.LastMessage(ctx, reader, job, "FailedCreate")
		return Progress{Starting: true, Stuck: notCreated(job, message)}, err
	}
	pod := &pods.Items[0]
	progress := Progress{Stuck: waiting(job, pod)}
	progress.Starting = progress.Stuck == nil &&
		!slices.ContainsFunc(statuses(pod), func(c corev1.ContainerStatus) bool { return c.State.Running != nil || c.State.Terminated != nil })
	if !progress.Starting {
		return progress, nil
	}
	message, err := event.LastMessage(ctx, reader, pod, "FailedMount")
	// Other failures to mount pass by themselves.
	if _, cause, _ := strings.Cut(message, " : "); strings.HasSuffix(cause, "not found") || strings.Contains(cause, "non-existent") {
		progress.Stuck = prepare.Fail(api.ReasonSecretNotFound, "Job %s cannot start: %s; create it", job.Name, cause)
	}
	return progress, err
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// jobReasons are those that a Job may give. A build runs a tenant's code, and
// its reason goes on to HTTP headers and to the labels of metrics.
var jobReasons = []api.Reason{
	api.ReasonInvalidSource, api.ReasonSourceNotFound, api.ReasonChecksumMismatch, api.ReasonFetchFailed,
	api.ReasonBuildFailed, api.ReasonBuildTimeout, api.ReasonStoreUnavailable, api.ReasonPolicyViolation,
}

func outcomeOf(job *batchv1.Job, pods []corev1.Pod) *prepare.Outcome {
	failed := func(format string, args ...any) *prepare.Outcome {
		reason := api.ReasonFetchFailed
		if job.Labels[api.LabelJob] == api.JobBuild {
			reason = api.ReasonBuildFailed
		}
		return &prepare.Outcome{Failure: prepare.Fail(reason, "Job %s %s", job.Name, fmt.Sprintf(format, args...))}
	}
	// A mesh may add containers of its own, which need never end.
	ours := slices.Concat(job.Spec.Template.Spec.InitContainers, job.Spec.Template.Spec.Containers)
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
			return failed("lost its pod: %s: %s", pod.Status.Reason, pod.Status.Message)
		}
		for _, container := range statuses(&pod) {
			at, ended := slices.IndexFunc(ours, func(c corev1.Container) bool { return c.Name == container.Name }), container.State.Terminated
			if at < 0 || ended == nil || ended.ExitCode == 0 && at < len(ours)-1 {
				continue
			}
			var outcome prepare.Outcome
			switch decoded := json.Unmarshal([]byte(ended.Message), &outcome) == nil; {
			case ended.Reason == "OOMKilled" && container.Name == api.JobBuild:
				return failed("ran out of memory; raise the limit in spec.build.resources")
			case decoded && outcome.Failure != nil && !slices.Contains(jobReasons, outcome.Failure.Reason):
				return failed("failed: %s", outcome.Failure.Message)
			case decoded && (ended.ExitCode == 0) == (outcome.Failure == nil):
				return &outcome
			default:
				return failed("ended in its container %s with exit code %d: %s %s", container.Name, ended.ExitCode, ended.Reason, ended.Message)
			}
		}
	}
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobFailed:
			return failed("failed: %s", condition.Message)
		case condition.Type == batchv1.JobComplete:
			return failed("finished, but its pod was removed before the result was read")
		}
	}
	return nil
}

func notCreated(job *batchv1.Job, message string) *prepare.Error {
	if message == "" {
		return nil
	}
	// What comes before names the pod, which is another one at each attempt.
	if _, cause, found := strings.Cut(message, `" is `); found {
		message = cause
	}
	return Refused("the pod of Job "+job.Name, message)
}

// Refused explains why the API server would not create a Job or its pod.
func Refused(what, message string) *prepare.Error {
	if strings.Contains(message, "exceeded quota") {
		return prepare.Fail(api.ReasonQuotaExceeded, "%s cannot be created: %s; raise the quota, or lower spec.build.resources or the chart's builder.jobStorage", what, message)
	}
	return prepare.Fail(api.ReasonPodCreationFailed, "%s cannot be created: %s", what, message)
}

func waiting(job *batchv1.Job, pod *corev1.Pod) *prepare.Error {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			return prepare.Fail(api.ReasonUnschedulable, "no node can run Job %s: %s", job.Name, condition.Message)
		}
	}
	for _, container := range statuses(pod) {
		wait := container.State.Waiting
		if wait == nil {
			continue
		}
		switch wait.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
			return prepare.Fail(api.ReasonImagePullFailed, "Job %s cannot pull %s; check the name, and the pool's imagePullSecrets: %s", job.Name, container.Image, wait.Message)
		case "CreateContainerConfigError", "CreateContainerError":
			reason := api.ReasonPodCreationFailed
			if strings.Contains(strings.ToLower(wait.Message), "configmap ") {
				reason = api.ReasonConfigMapNotFound
			}
			return prepare.Fail(reason, "Job %s cannot start: %s", job.Name, wait.Message)
		}
	}
	return nil
}
