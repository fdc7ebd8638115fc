// Package sources takes each Function's source through a fetch and a build. All
// that it knows between two passes is in status.source, so a restart repeats no work.
package sources

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/internal/x/fairshare"
)

// recheckInterval is how soon it is noticed that the store has lost a function's code.
const recheckInterval = 5 * time.Minute

// maxTransfers is how many of the workers may copy and look through one namespace's
// sources. Each can take many seconds, and the other workers stay free for others.
const maxTransfers = 2 // +limit=builder-namespace-transfers

// errBusy ends a pass, since to wait for a transfer would hold a worker just the same.
var errBusy = errors.New("the namespace has as many transfers as it may")

// Store is what the builder needs of the store. What is missing is blobs.ErrNotFound.
type Store interface {
	Get(ctx context.Context, namespace, digest string) (io.ReadCloser, error)
	Stat(ctx context.Context, namespace, digest string) (size int64, err error)
	Put(ctx context.Context, namespace, key string, content io.Reader) (blobs.Result, error)
	Lookup(ctx context.Context, namespace, key string) (blobs.Result, error)
	// Delegate completes a Job's access, for so long.
	Delegate(access *prepare.Store, lifetime time.Duration) error
}

// A Reconciler writes the status.source of Functions.
type Reconciler struct {
	// Client reads from a cache, which only says what to look at. What a pass acts
	// on is read from Live, so no step is taken twice.
	Client       client.Client
	Live         client.Reader
	Events       events.EventRecorder
	Store        Store
	Policies     Policies
	FetcherImage string
	JobStorage   resource.Quantity
	Now          func() time.Time

	// requeueBackoff spaces out the passes that wait for what cannot be watched.
	requeueBackoff workqueue.TypedRateLimiter[reconcile.Request]
	transfers      *fairshare.Budget
}

func (r *Reconciler) initLimits() {
	// It retries often for half a minute, in which most uploads end and most pods start.
	r.requeueBackoff = workqueue.NewTypedItemFastSlowRateLimiter[reconcile.Request](500*time.Millisecond, 5*time.Second, 60)
	r.transfers = fairshare.New(math.MaxInt64, maxTransfers) // The number of workers bounds the total.
}

// A pass is one reconciliation of one Function.
type pass struct {
	*Reconciler
	function *v1alpha1.Function
	status   *v1alpha1.SourceStatus
	rules    policy.Rules
	// edited is true if the spec has changed since the last pass.
	edited bool
	// requeue asks for another pass soon, for what sends no event.
	requeue bool
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	function := &v1alpha1.Function{}
	if err := r.Live.Get(ctx, req.NamespacedName, function); err != nil || function.DeletionTimestamp != nil {
		r.requeueBackoff.Forget(req)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{Reconciler: r, function: function}
	if prepare.NeededFor(function) {
		switch err := p.advance(ctx); {
		case errors.Is(err, errBusy):
			return reconcile.Result{RequeueAfter: r.requeueBackoff.When(req)}, nil
		case err != nil:
			return reconcile.Result{}, err
		}
	}
	if err := p.save(ctx); err != nil {
		return reconcile.Result{}, err
	}
	if err := p.releaseJobs(ctx); err != nil {
		return reconcile.Result{}, err
	}
	if p.edited || !p.requeue {
		r.requeueBackoff.Forget(req)
	}
	if p.requeue {
		return reconcile.Result{RequeueAfter: r.requeueBackoff.When(req)}, nil
	}
	return reconcile.Result{RequeueAfter: p.untilNextTime()}, nil
}

// advance takes the source as far as it can go without waiting.
func (p *pass) advance(ctx context.Context) (err error) {
	p.rules, err = p.Policies.Rules(ctx, p.function.Namespace)
	if err != nil {
		return err
	}
	status := cmp.Or(p.function.Status.Source.DeepCopy(), &v1alpha1.SourceStatus{})
	p.status, p.edited = status, status.ObservedGeneration != p.function.Generation
	status.ObservedGeneration = p.function.Generation

	if err := p.fetch(ctx); p.recordBlocked(status.Fetch, err) != nil {
		return err
	}
	if status.Fetched == nil {
		status.Build, status.Artifact, status.Job = nil, nil, status.Fetch.Job
		p.report(status.Fetch, api.ReasonFetching, "fetching the source")
		return nil
	}
	if survey, ok := prepare.PinnedSurvey(p.function); ok {
		status.DependencyFiles = survey
	}
	if err := p.build(ctx); p.recordBlocked(status.Build, err) != nil {
		return err
	}
	if status.Artifact == nil {
		p.report(status.Build, api.ReasonBuilding, "building the source in Job "+status.Build.Job)
		return nil
	}
	status.Reason, status.Message = string(api.ReasonReady), ""
	if status.Fetch.Reason != "" {
		status.Message = "the source could not be checked for changes, and stays as it was: " + status.Fetch.Message
	}
	return nil
}

// recordBlocked notes in step what holds it up, and returns any other kind of error.
// Unlike a failed attempt, being blocked counts for nothing once the cause is gone.
func (p *pass) recordBlocked(step *v1alpha1.SourceStep, err error) error {
	blocked, ok := errors.AsType[*prepare.Error](err)
	if !ok {
		return err
	}
	step.Reason, step.Message = string(blocked.Reason), blocked.Message
	if step.NextTime != nil && !step.NextTime.After(p.Now()) {
		step.Failures, step.NextTime = 0, nil // It goes on as soon as it can.
	}
	switch blocked.Reason {
	case api.ReasonEnvironmentNotFound, api.ReasonConfigMapNotFound, api.ReasonInvalidSource: // A watch shows the fix.
	default:
		p.requeue = true
	}
	return nil
}

func (p *pass) report(step *v1alpha1.SourceStep, reason api.Reason, message string) {
	p.status.Reason, p.status.Message = cmp.Or(step.Reason, string(reason)), cmp.Or(step.Message, message)
}

// untilNextTime returns how long until a retry, a poll or a check of the store, or 0 if there is none.
func (p *pass) untilNextTime() (wait time.Duration) {
	if p.status == nil {
		return 0
	}
	if p.status.Artifact != nil {
		wait = recheckInterval
	}
	for _, step := range []*v1alpha1.SourceStep{p.status.Fetch, p.status.Build} {
		if step == nil || step.NextTime == nil {
			continue
		}
		if until := max(step.NextTime.Sub(p.Now()), time.Millisecond); wait == 0 || until < wait {
			wait = until
		}
	}
	return wait
}

// save patches status.source alone, since the rest of the status is poolctl's.
func (p *pass) save(ctx context.Context) error {
	before := p.function.Status.Source
	if equality.Semantic.DeepEqual(before, p.status) {
		return nil
	}
	type object = map[string]any
	from, fromErr := json.Marshal(object{"status": object{"source": before}})
	// With the UID, the patch fails on a new Function of the same name.
	to, toErr := json.Marshal(object{"status": object{"source": p.status}, "metadata": object{"uid": p.function.UID}})
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err := errors.Join(fromErr, toErr, err); err != nil {
		return fmt.Errorf("encode status: %w", err)
	}
	if err := p.Client.Status().Patch(ctx, p.function.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write status: %w", err)
	}
	// poolctl announces all that shows in the Ready condition. This does not.
	if now := p.status; now != nil && now.Fetched != nil && now.Fetch.Reason != "" && (before == nil || before.Fetch == nil || before.Fetch.Reason != now.Fetch.Reason) {
		const maxNoteBytes = 1 << 10
		p.Events.Eventf(p.function, nil, corev1.EventTypeWarning, now.Fetch.Reason, "CheckSource", "%s", clip.To(now.Fetch.Message, maxNoteBytes))
	}
	return nil
}

func storeUnavailable(err error) error {
	return prepare.Fail(api.ReasonStoreUnavailable, "%v; check the pods of Simmer's store", err)
}
