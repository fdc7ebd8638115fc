package sources

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/builder/internal/jobs"
	"simmer.dev/simmer/internal/source/prepare"
)

// inBackground has a deleted Job's pod deleted too, which is not the default.
const inBackground = client.PropagationPolicy(metav1.DeletePropagationBackground)

// run starts a plan's Job, or joins the one that another function started, and
// returns its outcome once it has one.
func (p *pass) run(ctx context.Context, step *v1alpha1.SourceStep, plan *jobs.Plan) (*prepare.Outcome, error) {
	job, progress := &batchv1.Job{}, jobs.Progress{Starting: true}
	err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.function.Namespace, Name: plan.Name}, job)
	switch {
	case apierrors.IsNotFound(err):
		err = p.create(ctx, plan)
	case err != nil:
	case job.Labels[api.LabelJob] == "":
		err = prepare.Fail(api.ReasonPodCreationFailed, "a Job that is not Simmer's has the name %s; delete it", plan.Name)
	default:
		progress, err = jobs.Observe(ctx, p.Live, job)
		switch {
		case err != nil:
		case progress.Outcome == nil:
			err = p.own(ctx, job)
		case step.Job == plan.Name:
			return progress.Outcome, nil
		default: // It is left from an earlier attempt.
			progress = jobs.Progress{Starting: true}
			// No other function can join it now, so only its identity is checked.
			err = p.Client.Delete(ctx, job, inBackground, client.Preconditions{UID: &job.UID})
			err = p.requeueOnConflict(err)
			if err == nil {
				err = p.create(ctx, plan)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	step.Job, step.NextTime = plan.Name, nil
	p.requeue = p.requeue || progress.Starting
	switch {
	case progress.Stuck != nil:
		step.Reason, step.Message = string(progress.Stuck.Reason), progress.Stuck.Message
	case step.Failures == 0: // A failure shows until a retry has done better.
		step.Reason, step.Message = "", ""
	}
	return nil, nil
}

func (p *pass) create(ctx context.Context, plan *jobs.Plan) error {
	job, err := plan.Job(p.Store.Delegate)
	if err != nil {
		return err
	}
	job.OwnerReferences = []metav1.OwnerReference{p.owner()}
	switch err := p.Client.Create(ctx, job); {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return jobs.Refused("Job "+job.Name, err.Error())
	case err == nil:
		log.FromContext(ctx).Info("Started a Job", "job", job.Name)
	case !apierrors.IsAlreadyExists(err): // The next pass joins one that does.
		return fmt.Errorf("create Job %s: %w", job.Name, err)
	}
	return nil
}

// owner is no controller, because functions that need the same build own it together.
func (p *pass) owner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: functionKind, Name: p.function.Name, UID: p.function.UID}
}

func (p *pass) isOwner(ref metav1.OwnerReference) bool { return ref.UID == p.function.UID }

func (p *pass) own(ctx context.Context, job client.Object) error {
	if slices.ContainsFunc(job.GetOwnerReferences(), p.isOwner) {
		return nil
	}
	return p.setOwners(ctx, job, append(slices.Clone(job.GetOwnerReferences()), p.owner()))
}

func (p *pass) setOwners(ctx context.Context, job client.Object, owners []metav1.OwnerReference) error {
	patch := client.MergeFromWithOptions(job.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	job.SetOwnerReferences(owners)
	return p.requeueOnConflict(p.Client.Patch(ctx, job, patch))
}

func (p *pass) delete(ctx context.Context, job client.Object) error {
	return p.requeueOnConflict(p.Client.Delete(ctx, job, inBackground, client.Preconditions{ResourceVersion: new(job.GetResourceVersion())}))
}

// requeueOnConflict turns the loss of a race for a Job into another pass.
func (p *pass) requeueOnConflict(err error) error {
	if apierrors.IsConflict(err) {
		p.requeue = true
		return nil
	}
	return client.IgnoreNotFound(err)
}

// releaseJobs gives up the Jobs that status no longer names. The last owner to do so deletes one.
func (p *pass) releaseJobs(ctx context.Context) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(jobKind.GroupVersion().WithKind("JobList"))
	if err := p.Client.List(ctx, list, client.InNamespace(p.function.Namespace), client.HasLabels{api.LabelJob}); err != nil {
		return fmt.Errorf("list Jobs: %w", err)
	}
	for i := range list.Items {
		job := &list.Items[i]
		job.SetGroupVersionKind(jobKind)
		others := slices.DeleteFunc(slices.Clone(job.OwnerReferences), p.isOwner)
		var err error
		switch {
		case len(others) == len(job.OwnerReferences), p.needs(job.Name):
		case len(others) == 0:
			err = p.delete(ctx, job)
		default:
			err = p.setOwners(ctx, job, others)
		}
		if err != nil {
			return fmt.Errorf("release Job %s: %w", job.Name, err)
		}
	}
	return nil
}

func (p *pass) needs(job string) bool {
	s := p.status
	return s != nil && (job == s.Job || job == s.Fetch.Job || s.Build != nil && job == s.Build.Job)
}
