package supervisor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
	"simmer.dev/simmer/triggers/internal/feed"
	"simmer.dev/simmer/triggers/internal/status"
)

const (
	// drainTimeout is how long calls may go on once their source has been stopped.
	drainTimeout = 10 * time.Second
	// atMostOnceDrainTimeout is that for an at-most-once event on a replica that stops, since no other makes its
	// call again. It is a function's default timeout, and the pod's grace period is longer.
	atMostOnceDrainTimeout = time.Minute
)

// A desiredState is all that decides what a runner does.
type desiredState struct {
	trigger         *v1alpha1.Trigger
	functionMissing bool
}

// A mailbox holds the last value that its one sender has put in it.
type mailbox[T any] chan T

func (m mailbox[T]) put(value T) {
	select {
	case <-m:
	default:
	}
	m <- value
}

// A runner runs one Trigger through all its generations.
type runner struct {
	*Config
	uid types.UID
	// lastSent is the trigger in the last desiredState. It belongs to Reconcile.
	lastSent *v1alpha1.Trigger
	desired  mailbox[desiredState]
	fires    mailbox[*v1alpha1.Trigger]
	// alive ends, by abort, when even the calls under way must end.
	alive context.Context
	abort context.CancelFunc

	log    logr.Logger
	status *status.Writer
	// sources has one for each kind that the trigger has run as. It belongs to run.
	sources map[string]feed.Source
	counts  counts
	// lossReports bounds the Events and log lines about what was not delivered.
	lossReports rate.Sometimes
}

func newRunner(config *Config, writer *status.Writer, trigger *v1alpha1.Trigger) *runner {
	r := &runner{
		Config: config, uid: trigger.UID, desired: make(mailbox[desiredState], 1), fires: make(mailbox[*v1alpha1.Trigger], 1),
		log:    log.Log.WithValues("namespace", trigger.Namespace, "trigger", trigger.Name),
		status: writer, sources: map[string]feed.Source{},
		lossReports: rate.Sometimes{First: 3, Interval: time.Minute},
	}
	r.alive, r.abort = context.WithCancel(log.IntoContext(context.Background(), r.log))
	return r
}

// run returns once the runner has been aborted, or has drained after leading ended.
// It calls stopped when only calls that no other replica would make are left.
func (r *runner) run(leading context.Context, stopped func()) {
	defer r.abort()
	ctx, stop := context.WithCancel(r.alive)
	defer stop()
	defer context.AfterFunc(leading, func() {
		stop()
		time.AfterFunc(atMostOnceDrainTimeout, r.abort)
	})()
	go r.status.Run(r.alive)
	var firing sync.WaitGroup
	firing.Go(func() { r.fire(ctx) })

	var current desiredState
	stopSource := func() {}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case want := <-r.desired:
			if current.trigger == nil || want.trigger.Generation != current.trigger.Generation || want.functionMissing != current.functionMissing {
				stopSource()
				current, stopSource = want, r.start(ctx, want)
			}
		}
	}
	stopSource()
	flush := func() {
		if leading.Err() == nil {
			return
		}
		if err := r.status.Flush(context.WithoutCancel(ctx)); err != nil {
			r.log.Error(err, "Cannot write the last status")
		}
	}
	flush()
	stopped()
	for _, source := range r.sources {
		source.Wait()
	}
	firing.Wait()
	flush()
}

// start runs the source of a generation, if it may run. stop returns once it has ended.
func (r *runner) start(ctx context.Context, want desiredState) (stop func()) {
	trigger, spec := want.trigger, &want.trigger.Spec
	ctx, cancel := context.WithCancel(ctx)
	s := r.newSink(trigger)
	s.stopped = ctx.Done()
	s.SetBacklog(0)
	r.clearStatus(spec)

	// The cluster may hold a trigger that was written while no webhook was installed.
	switch errs := triggerspec.Validate(trigger); {
	case len(errs) > 0:
		s.setCondition(api.ReasonInvalidTrigger, errs.ToAggregate().Error())
	case spec.Suspend:
		s.setCondition(api.ReasonSuspended, "spec.suspend is set")
	case want.functionMissing:
		s.setCondition(api.ReasonFunctionNotFound, fmt.Sprintf("the Function %q does not exist in this namespace", spec.Function))
	default:
		return r.runSource(ctx, cancel, s)
	}
	return cancel
}

// runSource feeds s until stop is called, which cancels ctx.
func (r *runner) runSource(ctx context.Context, cancel context.CancelFunc, s *sink) (stop func()) {
	source := r.sources[s.kind]
	if source == nil {
		source = s.driver.NewSource()
		r.sources[s.kind] = source
	}
	// A call that would not be made again is left to run.
	cancelCalls := func() {}
	if !s.driver.AtMostOnce {
		s.calls, cancelCalls = context.WithCancel(r.alive)
	}
	var running sync.WaitGroup
	running.Go(func() { source.Run(ctx, s.trigger, s) })
	return func() {
		cancel()
		defer cancelCalls()
		defer time.AfterFunc(drainTimeout, cancelCalls).Stop()
		running.Wait()
	}
}

// clearStatus drops what a source of another kind left in the status. It also drops
// the next event of an at-most-once source that is suspended, which is then never missed.
func (r *runner) clearStatus(spec *v1alpha1.TriggerSpec) {
	for _, kind := range triggerspec.Kinds {
		driver := r.Drivers[kind.Name]
		if driver.ClearStatus != nil && (!kind.IsSet(spec) || spec.Suspend && driver.AtMostOnce) {
			r.status.Set(status.Field(kind.Name), driver.ClearStatus)
		}
	}
}
