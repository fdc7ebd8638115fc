// Package engine runs the core in real time, for many goroutines.
package engine

import (
	"crypto/rand"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"simmer.dev/simmer/poolctl/internal/core"
)

// reportDelay keeps Events, spans and log lines off the cores while the first call
// of the cold start that they tell of needs them.
const reportDelay = 50 * time.Millisecond

// maxReports bounds the reports that wait, as they do while the log is blocked. Later ones are dropped.
const maxReports = 10_000

// An Engine guards a core, and plans after every change to it. Planning happens
// on the goroutine that made the change, so a cold start crosses no queue.
type Engine struct {
	// mu guards the core and the fields below. Every claim and grant waits for it, so nothing
	// that can block may run under it: no I/O, log, Event, cache read or send to a full channel.
	mu      sync.Mutex
	core    *core.Core
	alarm   *time.Timer
	perform func(core.Action) // nil unless running
	// Each of these has a worker of its own, so that a blocked log holds up no status.
	requeues workqueue.TypedInterface[core.Action]
	reports  chan core.Action

	workers sync.WaitGroup
}

// New returns an engine that records changes, and plans nothing until Start.
func New() *Engine {
	e := &Engine{core: core.New(time.Now, rand.Text)}
	e.alarm = time.AfterFunc(time.Hour, func() { e.Change(func(*core.Core) {}) })
	return e
}

// Start begins to plan. perform gets each action in one of three ways:
//
//   - A RecordEvent or a ColdStart comes in order, a moment later, with the engine unlocked.
//   - A Publish or a Resize comes with the engine unlocked. Equal ones that wait count once.
//   - Any other comes in order, at once, with the engine locked. perform must then
//     neither block nor call the engine.
func (e *Engine) Start(perform func(core.Action)) {
	requeues, reports := workqueue.NewTyped[core.Action](), make(chan core.Action, maxReports)
	e.workers.Go(func() { performRequeues(requeues, perform) })
	e.workers.Go(func() { performReports(reports, perform) })
	e.Change(func(*core.Core) { e.perform, e.requeues, e.reports = perform, requeues, reports })
}

// Stop ends the planning that Start began, and returns once the actions that wait have been performed.
func (e *Engine) Stop() {
	e.mu.Lock()
	e.perform = nil
	e.alarm.Stop()
	e.requeues.ShutDown()
	close(e.reports)
	e.mu.Unlock()
	e.workers.Wait()
}

// Change calls change with the engine locked, and acts on the result. change must not block.
func (e *Engine) Change(change func(*core.Core)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(e.core)
	if e.perform == nil {
		return
	}
	actions, again := e.core.Plan()
	for _, action := range actions {
		e.dispatch(action)
	}
	if !again.IsZero() {
		e.alarm.Reset(time.Until(again))
	}
}

// View calls view with the engine locked. view must neither block nor change the core.
func (e *Engine) View(view func(*core.Core)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	view(e.core)
}

func (e *Engine) dispatch(action core.Action) {
	switch action.(type) {
	case core.RecordEvent, core.ColdStart:
		select {
		case e.reports <- action:
		default:
		}
	case core.Publish, core.Resize:
		e.requeues.Add(action)
	default:
		e.perform(action)
	}
}

func performRequeues(queue workqueue.TypedInterface[core.Action], perform func(core.Action)) {
	for action, stopped := queue.Get(); !stopped; action, stopped = queue.Get() {
		perform(action)
		queue.Done(action)
	}
}

func performReports(reports <-chan core.Action, perform func(core.Action)) {
	for first := range reports {
		time.Sleep(reportDelay)
		behind := len(reports)
		perform(first)
		for range behind {
			perform(<-reports)
		}
	}
}
