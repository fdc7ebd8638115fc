// Package engine runs the core in real time, for many goroutines.
package engine

import (
	"crypto/rand"
	"sync"
	"time"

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
	mu      sync.Mutex
	core    *core.Core
	perform func(core.Action) // nil unless running
	alarm   *time.Timer

	// report is perform, but outlasts Stop.
	report func(core.Action)
	// reports are the actions that wait for reportDelay to end.
	reports []core.Action
	// reporting is held while reports are made, which keeps them in order. It is taken before mu.
	reporting sync.Mutex
}

// New returns an engine that records changes, and plans nothing until Start.
func New() *Engine {
	e := &Engine{core: core.New(time.Now, rand.Text)}
	e.alarm = time.AfterFunc(time.Hour, func() { e.Change(func(*core.Core) {}) })
	return e
}

// Start begins to plan. perform gets actions in order, with the engine locked, so it
// must neither block, log nor call the engine. A Record or a ColdStart is the exception:
// it only reports what has happened, and follows a moment later with the engine unlocked.
func (e *Engine) Start(perform func(core.Action)) {
	e.Change(func(*core.Core) { e.perform, e.report = perform, perform })
}

// Stop ends planning, and makes the reports that wait.
func (e *Engine) Stop() {
	e.View(func(*core.Core) {
		e.perform = nil
		e.alarm.Stop()
	})
	e.flushReports()
}

// Change calls change with the engine locked, and acts on the result.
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

func (e *Engine) dispatch(action core.Action) {
	switch action.(type) {
	case core.Record, core.ColdStart:
		if len(e.reports) == 0 {
			time.AfterFunc(reportDelay, e.flushReports)
		}
		if len(e.reports) < maxReports {
			e.reports = append(e.reports, action)
		}
	default:
		e.perform(action)
	}
}

func (e *Engine) flushReports() {
	e.reporting.Lock()
	defer e.reporting.Unlock()
	var reports []core.Action
	e.View(func(*core.Core) { reports, e.reports = e.reports, nil })
	for _, action := range reports {
		e.report(action)
	}
}

// View calls view with the engine locked. It must not change the core.
func (e *Engine) View(view func(*core.Core)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	view(e.core)
}
