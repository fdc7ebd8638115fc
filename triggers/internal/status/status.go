// Package status writes a Trigger's status, at a bounded rate however busy the trigger is.
package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/internal/x/wakeup"
)

const (
	// Routine changes are written once in each interval, after a first few.
	interval = 5 * time.Second
	burst    = 3
	// gap is the least time between any two writes but Commit's.
	gap          = 250 * time.Millisecond
	writeTimeout = 10 * time.Second
	errorPause   = 2 * time.Second

	// How often in a second a namespace's triggers write, and how often for routine changes.
	namespaceWrites        = 20 // +limit=trigger-status-writes-per-second
	namespaceRoutineWrites = 10
)

var errGone = errors.New("the trigger has been deleted")

// A Field is a part of the status that changes as one. A change to it replaces any
// that is yet to be written. A trigger kind's own fields go by the kind's name.
type Field string

// The fields that all kinds have.
const (
	Ready        Field = "ready"
	LastDelivery Field = "lastDelivery"
	LastError    Field = "lastError"
	LastFire     Field = "lastFire"
)

// A Cluster is where the Writers of all triggers write.
type Cluster struct {
	Client client.StatusClient
	// Live reads from the API server, and not from a cache.
	Live client.Reader
	// Routine bounds the rate of all their routine writes together.
	Routine *rate.Limiter
}

// NamespaceLimits bound the writes of one namespace's triggers, apart from Commit's.
type NamespaceLimits struct{ routine, all *rate.Limiter }

// NewNamespaceLimits returns limits of which nothing is used.
func NewNamespaceLimits() NamespaceLimits {
	return NamespaceLimits{rate.NewLimiter(namespaceRoutineWrites, 4*namespaceRoutineWrites), rate.NewLimiter(namespaceWrites, 10*namespaceWrites)}
}

type change struct{ apply func(*v1alpha1.TriggerStatus) }

// A Writer gathers the changes to one trigger's status. It is safe for concurrent use.
type Writer struct {
	cluster       Cluster
	namespace     NamespaceLimits
	dirty, urgent wakeup.Signal
	writing       chan struct{} // full during a write

	mu      sync.Mutex
	stored  *v1alpha1.Trigger // as last read or written; replaced, never modified
	pending map[Field]*change
}

// NewWriter returns a Writer that writes nothing by itself until it is Run.
func NewWriter(cluster Cluster, namespace NamespaceLimits, trigger *v1alpha1.Trigger) *Writer {
	return &Writer{
		cluster: cluster, namespace: namespace, stored: statusOnly(trigger), pending: map[Field]*change{},
		dirty: wakeup.New(), urgent: wakeup.New(), writing: make(chan struct{}, 1),
	}
}

// statusOnly returns what a write needs of a trigger, whose other parts can be large.
func statusOnly(t *v1alpha1.Trigger) *v1alpha1.Trigger {
	return &v1alpha1.Trigger{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: t.Name, UID: t.UID, ResourceVersion: t.ResourceVersion}, Status: t.Status,
	}
}

// Set changes a field in the next write. It does not wait.
func (w *Writer) Set(field Field, apply func(*v1alpha1.TriggerStatus)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending[field] = &change{apply}
	w.dirty.Send()
}

// WriteSoon brings the next write forward, for a change that someone may be waiting for.
func (w *Writer) WriteSoon() { w.urgent.Send() }

// Status returns the status as it will be after the next write.
func (w *Writer) Status() v1alpha1.TriggerStatus {
	_, wanted, _ := w.snapshot()
	return wanted.Status
}

func (w *Writer) snapshot() (stored, wanted *v1alpha1.Trigger, applied map[Field]*change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted = w.stored.DeepCopy()
	for _, change := range w.pending {
		change.apply(&wanted.Status)
	}
	// A write decodes its answer into wanted, so that must share nothing with the changes.
	return w.stored, wanted.DeepCopy(), maps.Clone(w.pending)
}

// Run writes changes until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	own := rate.NewLimiter(rate.Every(interval), burst)
	for delay := time.Duration(0); pause.For(ctx, delay); {
		select {
		case <-ctx.Done():
			return
		case <-w.dirty:
		}
		if w.waitFor(ctx, own) && w.waitFor(ctx, w.namespace.routine) {
			w.waitFor(ctx, w.cluster.Routine)
		}
		if w.namespace.all.Wait(ctx) != nil {
			return
		}
		delay = gap
		if err := w.Flush(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot write the status")
			w.dirty.Send()
			w.WriteSoon()
			delay = errorPause
		}
	}
}

// waitFor waits for a limiter, and reports false if it was cut short.
func (w *Writer) waitFor(ctx context.Context, limiter *rate.Limiter) bool {
	reservation := limiter.Reserve()
	select {
	case <-time.After(reservation.Delay()):
		return true
	case <-w.urgent:
	case <-ctx.Done():
	}
	reservation.Cancel()
	return false
}

// Flush writes the changes now, if the trigger still exists.
func (w *Writer) Flush(ctx context.Context) error {
	if err := w.Commit(ctx, func(*v1alpha1.TriggerStatus) error { return nil }); !errors.Is(err, errGone) {
		return err
	}
	return nil
}

// Commit writes the changes now, with that of edit, which may refuse with an error.
// The write succeeds only if edit saw the trigger as the API server has it.
func (w *Writer) Commit(ctx context.Context, edit func(*v1alpha1.TriggerStatus) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	select {
	case w.writing <- struct{}{}:
		defer func() { <-w.writing }()
	case <-ctx.Done():
		return fmt.Errorf("wait for an earlier write of the status: %w", ctx.Err())
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, wanted, applied := w.snapshot()
		if err := edit(&wanted.Status); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(stored.Status, wanted.Status) {
			err := w.cluster.Client.Status().Patch(ctx, wanted, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
			if apierrors.IsConflict(err) {
				if err := w.refresh(ctx, stored); err != nil {
					return err
				}
			}
			if err != nil {
				return fmt.Errorf("write status: %w", err)
			}
		}
		w.setStored(wanted, applied)
		return nil
	})
	if apierrors.IsNotFound(err) {
		return errGone
	}
	return err
}

func (w *Writer) refresh(ctx context.Context, stale *v1alpha1.Trigger) error {
	var live v1alpha1.Trigger
	if err := w.cluster.Live.Get(ctx, client.ObjectKeyFromObject(stale), &live); err != nil {
		return fmt.Errorf("read the trigger: %w", err)
	}
	if live.UID != stale.UID {
		return errGone
	}
	w.setStored(&live, nil)
	return nil
}

func (w *Writer) setStored(stored *v1alpha1.Trigger, applied map[Field]*change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stored = statusOnly(stored)
	maps.DeleteFunc(w.pending, func(field Field, c *change) bool { return applied[field] == c })
}
