// Package pace bounds how much of a burst of work is under way at once.
package pace

import (
	"context"
	"sync"
	"time"
)

const (
	// total is how many may be through a gate at a time, and share how many of one namespace.
	total = 64
	share = 16
)

// A Gate lets work through in order of arrival. No namespace can fill it, so one
// tenant's backlog does not hold up another's work. It is safe for concurrent use.
type Gate struct {
	patience time.Duration
	all      chan struct{}

	mu    sync.Mutex
	lanes map[string]*lane // by namespace, while they have users
}

type lane struct {
	through chan struct{}
	users   int // guarded by Gate.mu
}

// NewGate returns a gate that stops counting work once it has taken patience,
// since by then it waits for something, and loads nothing.
func NewGate(patience time.Duration) *Gate {
	return &Gate{patience: patience, all: make(chan struct{}, total), lanes: map[string]*lane{}}
}

// Enter waits for a turn, or for the end of ctx. leave ends the turn, and may be called again.
func (g *Gate) Enter(ctx context.Context, namespace string) (leave func(), err error) {
	l := g.join(namespace)
	select {
	case l.through <- struct{}{}:
	case <-ctx.Done():
		g.part(namespace, l)
		return nil, ctx.Err()
	}
	select {
	case g.all <- struct{}{}:
	case <-ctx.Done():
		<-l.through
		g.part(namespace, l)
		return nil, ctx.Err()
	}
	end := func() {
		<-g.all
		<-l.through
		g.part(namespace, l)
	}
	overdue := time.AfterFunc(g.patience, end)
	return func() {
		if overdue.Stop() {
			end()
		}
	}, nil
}

func (g *Gate) join(namespace string) *lane {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.lanes[namespace]
	if l == nil {
		l = &lane{through: make(chan struct{}, share)}
		g.lanes[namespace] = l
	}
	l.users++
	return l
}

func (g *Gate) part(namespace string, l *lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l.users--
	if l.users == 0 {
		delete(g.lanes, namespace)
	}
}
