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
	"simmer.dev/simmer/triggers/internal/status"
	"simmer.dev/simmer/triggers/internal/ticks"
)

const (
	// drainTimeout is how long calls may go on once their source has been stopped.
	drainTimeout = 10 * time.Second
	// tickDrainTimeout is that for a tick on a replica that stops, since no other makes its call again.
	// It is a function's default timeout, and the pod's grace period is longer.
	tickDrainTimeout = time.Minute
)

// A wish is all that decides what a runner does.
type wish struct {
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
	// told is the trigger in the last wish. It belongs to whoever makes those.
	told   *v1alpha1.Trigger
	wishes mailbox[wish]
	fires  mailbox[*v1alpha1.Trigger]
	// alive ends, by abort, when even the calls under way must end.
	alive context.Context
	abort context.CancelFunc

	log    logr.Logger
	status *status.Writer
	timer  *ticks.Timer
	counts counts
	// losses bounds the Events and log lines about what was not delivered.
	losses rate.Sometimes
}

func newRunner(config *Config, writer *status.Writer, timer *ticks.Timer, trigger *v1alpha1.Trigger) *runner {
	r := &runner{
		Config: config, uid: trigger.UID, wishes: make(mailbox[wish], 1), fires: make(mailbox[*v1alpha1.Trigger], 1),
		log:    log.Log.WithValues("namespace", trigger.Namespace, "trigger", trigger.Name),
		status: writer, timer: timer,
		losses: rate.Sometimes{First: 3, Interval: time.Minute},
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
		time.AfterFunc(tickDrainTimeout, r.abort)
	})()
	go r.status.Run(r.alive)
	var firing sync.WaitGroup
	firing.Go(func() { r.fire(ctx) })

	var current wish
	stopSource := func() {}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case want := <-r.wishes:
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
	r.timer.Wait()
	firing.Wait()
	flush()
}

// start runs the source of a generation, if it may run. stop returns once it has ended.
func (r *runner) start(ctx context.Context, want wish) (stop func()) {
	trigger, spec := want.trigger, &want.trigger.Spec
	ctx, cancel := context.WithCancel(ctx)
	s := &sink{runner: r, trigger: trigger, stopped: ctx.Done(), calls: r.alive}
	s.Backlog(0)
	r.forgetPositions(spec)

	var source Source
	// The cluster may hold a trigger that was written while no webhook was installed.
	switch errs := triggerspec.Validate(trigger); {
	case len(errs) > 0:
		s.setReady(api.ReasonInvalidTrigger, errs.ToAggregate().Error())
	case spec.Suspend:
		s.setReady(api.ReasonSuspended, "spec.suspend is set")
	case want.functionMissing:
		s.setReady(api.ReasonFunctionNotFound, fmt.Sprintf("the Function %q does not exist in this namespace", spec.Function))
	case spec.Schedule != nil:
		source = r.timer.Run
	case spec.Watch != nil:
		source = r.Watch
	default:
		source = r.NATS
	}
	if source == nil {
		return cancel
	}
	// A tick's call is left to run, since it would not be made again.
	cut := func() {}
	if spec.Schedule == nil {
		s.calls, cut = context.WithCancel(r.alive)
	}
	var running sync.WaitGroup
	running.Go(func() { source(ctx, trigger, s) })
	return func() {
		cancel()
		defer cut()
		defer time.AfterFunc(drainTimeout, cut).Stop()
		running.Wait()
	}
}

// forgetPositions drops what a source of another kind left in the status, and the
// next tick of a suspended schedule, which is then never missed.
func (r *runner) forgetPositions(spec *v1alpha1.TriggerSpec) {
	if spec.Schedule == nil || spec.Suspend {
		r.status.Set(status.NextTick, func(s *v1alpha1.TriggerStatus) { s.NextScheduleTime = nil })
	}
	if spec.NATS == nil {
		r.status.Set(status.Kept, func(s *v1alpha1.TriggerStatus) { s.KeptMessages = 0 })
	}
	if spec.Watch == nil {
		r.status.Set(status.Position, func(s *v1alpha1.TriggerStatus) { s.Watch = nil })
	}
}
