package pool

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/slots"
)

const (
	// scaleUpDelay is how long calls wait on busy pods before one is added. Most
	// queues have cleared long before a new pod could start.
	scaleUpDelay = 250 * time.Millisecond
	// After a pod fails, the next comes after retryForCalls if calls have no other.
	retryForCalls     = time.Second
	retryInBackground = 30 * time.Second
	writeTimeout      = 10 * time.Second
)

// annotationReclaimAfter is the Unix time until which some runner wants a pod.
const annotationReclaimAfter = "fn.kpt.dev/reclaim-after"

// size starts the pods that f lacks, and retires those that nobody needs.
func (p *Pool) size(ctx context.Context, f *function) {
	limits := p.config.Limits
	limits.Min = p.warm[f.id]
	live := f.live()
	current := slices.DeleteFunc(slices.Clone(live), func(pd *pod) bool { return !p.current(pd) })
	outdated := slices.DeleteFunc(slices.Clone(live), p.current)

	f.history.Need(min(limits.Instances(f.peak), max(len(live), 1)), p.now)
	nextExpiry := f.history.Expire(limits, f.active, p.now)
	p.wakeAt(nextExpiry)
	target := max(min(f.history.Keep(limits), len(live)), limits.Floor())
	wanted := limits.Instances(f.active)
	f.history.TrackShortage(wanted, len(live), f.waiting, p.now)
	since, short := f.history.Shortage()
	p.wakeAt(since.Add(scaleUpDelay))
	if short && (len(live) == 0 || p.reached(since.Add(scaleUpDelay))) {
		target = max(target, wanted)
		f.history.Need(wanted, p.now)
	}

	// An outdated pod serves until a current one takes its place.
	unfilled := target
	for i, pd := range current {
		p.keep(ctx, f, pd, i < target)
		if pd.serving() {
			unfilled--
		}
	}
	for i, pd := range outdated {
		p.keep(ctx, f, pd, i < unfilled)
	}
	for _, pd := range f.pods {
		if pd.retiring && !pd.deleted && (pd.backend == nil || pd.backend.calls.Load() == 0) {
			p.remove(ctx, f, pd)
		}
	}
	for range target - len(current) {
		pause := retryInBackground
		if f.waiting > 0 && !f.hasLivePods() {
			pause = retryForCalls
		}
		retryAt := f.failedAt.Add(pause)
		p.wakeAt(retryAt)
		if p.reached(retryAt) && p.makeRoom(ctx, f) {
			p.create(ctx, f)
		}
	}
}

// keep holds a pod that is wanted, and retires one that no runner holds.
func (p *Pool) keep(ctx context.Context, f *function, pd *pod, wanted bool) {
	switch {
	case wanted:
		p.hold(ctx, f, pd)
	case pd.superseded:
		p.retire(ctx, f, pd, "its template has changed")
	case p.reached(pd.heldUntil):
		p.retire(ctx, f, pd, "it has not been needed for "+p.config.Limits.IdleTimeout.String())
	default:
		p.wakeAt(pd.heldUntil)
	}
}

// holdPeriod is also how long a pod may outlast the idle timeout.
func (p *Pool) holdPeriod() time.Duration {
	return max(p.config.Limits.IdleTimeout/10, 6*time.Second)
}

func (p *Pool) hold(ctx context.Context, f *function, pd *pod) {
	if renewAt := pd.heldUntil.Add(-p.holdPeriod() / 2); !p.reached(renewAt) {
		p.wakeAt(renewAt)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// If this fails, the worst is that another runner deletes a pod which drains.
	pd.heldUntil = p.now.Add(p.holdPeriod())
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%d"}}}`, annotationReclaimAfter, pd.heldUntil.Unix())
	switch _, err := p.config.Pods.Patch(ctx, pd.Name, types.MergePatchType, patch, metav1.PatchOptions{}); {
	case apierrors.IsNotFound(err):
		p.forget(f, pd)
	case err != nil:
		log.FromContext(ctx).Error(err, "A pod cannot be marked as in use", "pod", pd.Name)
	}
}

func heldUntil(pod *corev1.Pod) int64 {
	seconds, _ := strconv.ParseInt(pod.Annotations[annotationReclaimAfter], 10, 64) // A bad value holds nothing.
	return seconds
}

func (p *Pool) create(ctx context.Context, f *function) {
	if p.template == nil {
		_, problem := p.config.Template()
		p.fail(ctx, f, fmt.Sprintf("there is no good pod template: %v", problem))
		return
	}
	taken := map[string]bool{}
	for _, pd := range f.pods {
		taken[pd.Name] = true
	}
	object := p.template.Pod(f.image, 0)
	for n := 1; taken[object.Name]; n++ {
		object = p.template.Pod(f.image, n)
	}
	object.Annotations[annotationReclaimAfter] = strconv.FormatInt(p.now.Add(p.holdPeriod()).Unix(), 10)
	p.avoidSuspectNodes(&object.Spec)

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	switch created, err := p.config.Pods.Create(ctx, object, metav1.CreateOptions{}); {
	case err == nil:
		log.FromContext(ctx).Info("Created a pod", "pod", created.Name, "image", f.image.Pinned)
		p.observe(created)
	case apierrors.IsAlreadyExists(err):
		// Another runner was first, and the watch is about to show its pod.
		f.failedAt = p.now
	default:
		p.fail(ctx, f, fmt.Sprintf("create a pod: %v", err))
	}
}

// fail slows f's new pods down, and refuses its calls unless another pod may take them.
func (p *Pool) fail(ctx context.Context, f *function, why string) {
	log.FromContext(ctx).Error(nil, "A function's pod did not start", "image", f.image.Pinned, "cause", why)
	f.failure, f.failedAt = why, p.now
	if !f.hasLivePods() {
		p.table.Refuse(f.id, &slots.Refusal{Reason: api.ReasonPodCreationFailed, Message: why})
	}
}

func (f *function) hasLivePods() bool { return len(f.live()) > 0 }

func (p *Pool) retire(ctx context.Context, f *function, pd *pod, why string) {
	log.FromContext(ctx).Info("Retiring a pod", "pod", pd.Name, "cause", why)
	pd.retiring = true
	p.withdraw(f, pd)
}

func (p *Pool) remove(ctx context.Context, f *function, pd *pod) {
	if !p.reached(pd.retryRemoval) {
		p.wakeAt(pd.retryRemoval)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	switch err := p.config.Pods.Delete(ctx, pd.Name, *metav1.NewPreconditionDeleteOptions(string(pd.UID))); {
	case err == nil:
		pd.deleted = true
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		p.forget(f, pd)
	default:
		pd.retryRemoval = p.now.Add(retryInBackground)
		log.FromContext(ctx).Error(err, "A pod cannot be deleted", "pod", pd.Name)
	}
}
