package async

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/sets"

	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/internal/x/pause"
)

const (
	// pollPeriod is how often a worker checks for calls that nobody told it of.
	pollPeriod = 2 * time.Second
	// cleanupPeriod is how often it looks for the streams of namespaces that have gone.
	cleanupPeriod = 10 * time.Minute
	// maxIdleConsumers is how many a namespace keeps for functions that have no calls.
	maxIdleConsumers = 256 // +limit=async-idle-consumers

	// A worker has two pools of permits: one for the first call of each function, and one
	// for its further calls. So busy functions cannot keep another from running.
	totalPermits     = 256 // +limit=async-total-concurrency
	namespacePermits = 64  // +limit=async-namespace-concurrency
)

// A Worker says how stored calls are run.
type Worker struct {
	// Backlog is how many calls a function may have waiting, and how many dead letters.
	Backlog int
	// Replicas is how many servers hold each stream.
	Replicas int
	// Parallelism is how many of a function's calls this worker runs at once.
	Parallelism int
	// Run makes one attempt at a call. The first has the number 1.
	Run func(ctx context.Context, call *Call, attempt int) Outcome
	// DeadLettered is told of each dead letter once it is stored, and Postponed of each for
	// which there is no room. Its call then stays, and runs again later.
	DeadLettered func(*DeadLetter)
	Postponed    func(letter *DeadLetter, cause error)
	// Exists reports whether a namespace does. If not, its streams go once they are empty.
	Exists func(namespace string) bool
}

// An Outcome says what becomes of a call. The zero value means that it is done.
type Outcome struct {
	// RetryAfter, if it is above zero, has it run again.
	RetryAfter time.Duration
	// Failure otherwise makes it a dead letter.
	Failure *Failure
}

// A dispatcher keeps a runner open for each queue that has calls.
type dispatcher struct {
	*Broker
	Worker
	running                      sync.WaitGroup
	firstPermits, furtherPermits *fairshare.Budget
	// runners holds the *queueRunner of each queue that has one open.
	runners sync.Map
	// metOldServer is set once it has been connected to a server from before leaderEnforcesLimits.
	metOldServer atomic.Bool

	// These belong to Work's goroutine.
	subscription *nats.Subscription
	// updated has the streams of calls that were brought in line over this connection, since the last cleanup.
	updated   sets.Set[string]
	cleanedUp time.Time
}

// Work makes the streams, and runs calls until ctx ends. It returns once each
// running call is done or handed back, so the Broker must outlive ctx.
func (b *Broker) Work(ctx context.Context, worker Worker) {
	d := &dispatcher{
		Broker: b, Worker: worker,
		firstPermits:   fairshare.NewWithFloor(totalPermits, namespacePermits, 1),
		furtherPermits: fairshare.New(totalPermits, namespacePermits),
	}
	defer d.running.Wait()
	woken := make(chan *nats.Msg, 1024)
	defer func() { _ = d.subscription.Unsubscribe() }() // It fails if there is nothing to undo.
	d.running.Go(func() { d.servePreparations(ctx) })
	poll := time.NewTimer(0)
	defer poll.Stop()
	var reported string
	for {
		select {
		case <-ctx.Done():
			return
		case wake := <-woken:
			d.open(ctx, queue{string(wake.Data), wake.Header.Get(fieldFunction)})
		case <-poll.C:
			if err := d.poll(ctx, woken); err == nil {
				reported = ""
			} else if ctx.Err() == nil && err.Error() != reported {
				reported = err.Error()
				b.log.Error(err, "Async calls are not being run")
			}
			poll.Reset(pollPeriod)
		}
	}
}

// servePreparations makes the streams that routers ask for, until ctx ends.
func (d *dispatcher) servePreparations(ctx context.Context) {
	for ok := true; ok; ok = pause.For(ctx, retryPeriod) {
		js, err := d.jetStream(ctx)
		if err != nil {
			continue
		}
		requests, err := js.Conn().QueueSubscribeSync(prepareSubject, "workers")
		if err != nil {
			continue
		}
		for {
			request, err := requests.NextMsgWithContext(ctx)
			if err != nil {
				break
			}
			var answer []byte
			// The shared streams come first, since the account may allow only so many.
			err = d.makeStreams(ctx, js, everyNamespace)
			if err == nil {
				err = d.makeStreams(ctx, js, everyFunction(string(request.Data)))
			}
			if err != nil {
				answer = []byte(err.Error())
			}
			_ = request.Respond(answer) // A router that hears nothing uses the shared stream.
		}
		_ = requests.Unsubscribe() // It fails if the connection has ended.
	}
}

// poll opens the runners that are needed, after making whatever the broker lacks.
func (d *dispatcher) poll(ctx context.Context, woken chan *nats.Msg) error {
	js, err := d.jetStream(ctx)
	if err != nil {
		return err
	}
	if !d.subscription.IsValid() { // The connection is a new one.
		d.updated = sets.New[string]()
		d.subscription, err = js.Conn().ChanSubscribe(wakeSubject, woken)
		if err != nil {
			return fmt.Errorf("listen for calls: %w", err)
		}
	}
	errs := []error{d.makeStreams(ctx, js, everyNamespace)}
	streams := js.ListStreams(ctx, jetstream.WithStreamListSubject(callSubject+">"))
	var found []*jetstream.StreamInfo
	for info := range streams.Info() {
		found = append(found, info)
	}
	if err := streams.Err(); err != nil {
		errs = append(errs, fmt.Errorf("list the streams: %w", err))
	}
	cleanUp := time.Since(d.cleanedUp) > cleanupPeriod
	if cleanUp {
		d.cleanedUp = time.Now()
		d.updated.Clear()
	}
	for _, info := range found {
		if info.State.Msgs > 0 || info.State.Consumers > maxIdleConsumers {
			errs = append(errs, d.pollStream(ctx, js, info.Config.Name))
		}
		switch namespace, own := strings.CutPrefix(info.Config.Name, reserved.CallStream+"_"); {
		case !own:
		case cleanUp && !d.Exists(namespace):
			errs = append(errs, deleteStreams(ctx, js, namespace))
		case !d.updated.Has(info.Config.Name):
			if err := d.makeStreams(ctx, js, everyFunction(namespace)); err != nil {
				errs = append(errs, err)
			} else {
				d.updated.Insert(info.Config.Name)
			}
		}
	}
	return errors.Join(errs...)
}

// pollStream opens a runner for each queue of a stream that has calls, and keeps the other
// consumers from piling up as functions come and go.
func (d *dispatcher) pollStream(ctx context.Context, js jetstream.JetStream, name string) error {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("open the stream %s: %w", name, err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(callSubject+">"))
	if err != nil {
		return fmt.Errorf("read the stream %s: %w", name, err)
	}
	busy := sets.New[string]()
	for subject := range info.State.Subjects {
		busy.Insert(queueOf(subject).token())
		d.open(ctx, queueOf(subject))
	}
	if info.State.Consumers-busy.Len() <= maxIdleConsumers {
		return nil
	}
	var idle []string
	consumers := stream.ListConsumers(ctx)
	for consumer := range consumers.Info() {
		if !busy.Has(consumer.Name) && consumer.NumPending == 0 && consumer.NumAckPending == 0 {
			idle = append(idle, consumer.Name)
		}
	}
	// A few at a time, so that no namespace holds up the poll.
	for _, consumer := range idle[:min(len(idle), maxIdleConsumers/8)] {
		_ = stream.DeleteConsumer(ctx, consumer) // Another worker may have done so, or the next poll will.
	}
	return consumers.Err()
}

// open has a queue's runner look for calls, and starts it unless it is running. One
// that is just ending is started again by the next poll.
func (d *dispatcher) open(ctx context.Context, q queue) {
	found, isOpen := d.runners.Load(q)
	if isOpen {
		found.(*queueRunner).wake.Send()
		return
	}
	r := newQueueRunner(d, q)
	d.runners.Store(q, r)
	d.running.Go(func() {
		defer d.runners.Delete(q)
		r.run(ctx)
	})
}
