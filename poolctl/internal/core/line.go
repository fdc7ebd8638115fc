package core

import (
	"cmp"
	"time"
)

// A priority is a class of requests for pods.
type priority int

const (
	// forCalls requests have calls waiting for them.
	forCalls priority = iota
	// background requests keep minInstances, and replace instances that serve.
	background
	// forTrial requests only find out whether a revision loads.
	forTrial
	priorities
)

// classHandicaps are how long each class must have gone without a pod to get one
// before a new call does. A class has one turn, however many functions are in it, so
// a call waits behind at most one request of each, and yet none waits for ever.
var classHandicaps = [priorities]time.Duration{background: backgroundHandicap, forTrial: trialHandicap}

const (
	// growthHandicap lets a function with no instance go before one that has some.
	growthHandicap     = 2 * time.Second
	backgroundHandicap = 5 * time.Second
	trialHandicap      = time.Minute
)

// A line orders the requests for one pool's spares, the longest waiting first.
type line struct {
	pool    PoolKey
	order   [priorities]*ranking[*ticket]
	tickets map[*function][]*ticket
	// servedAt is when each class last got a pod.
	servedAt [priorities]time.Time
	// pods is how many all the tickets ask for.
	pods int
}

type ticket struct {
	function   *function
	want       request
	place      time.Time
	turn, rank int
}

func newLine(pool PoolKey) line {
	l := line{pool: pool, tickets: map[*function][]*ticket{}}
	for class := range priorities {
		// Turns count because no time passes within a Plan.
		l.order[class] = newRanking(func(a, b *ticket) int {
			return cmp.Or(a.place.Compare(b.place), cmp.Compare(a.turn, b.turn),
				cmp.Compare(a.function.uid, b.function.uid), cmp.Compare(a.rank, b.rank))
		})
	}
	return l
}

// join replaces f's tickets with one for each of its requests to the pool.
func (l *line) join(f *function) {
	l.leave(f)
	for rank, want := range f.requests {
		if want.revision.pool == l.pool {
			t := &ticket{f, want, f.askingSince[want.priority].Add(want.handicap), f.lastTurn, rank}
			l.order[want.priority].add(t)
			l.tickets[f] = append(l.tickets[f], t)
			l.pods += want.pods
		}
	}
}

func (l *line) leave(f *function) {
	for _, t := range l.tickets[f] {
		l.order[t.want.priority].remove(t)
		l.pods -= t.want.pods
	}
	delete(l.tickets, f)
}

func (l *line) has(f *function) bool { return len(l.tickets[f]) > 0 }

// head returns the first ticket of a class, or nil, and since when it has been the class's turn.
func (l *line) head(class priority) (*ticket, time.Time) {
	if l.order[class].Len() == 0 {
		return nil, time.Time{}
	}
	t := l.order[class].first()
	if class != forCalls && l.servedAt[class].After(t.place) {
		return t, l.servedAt[class]
	}
	return t, t.place
}

// call returns the first request, which is not called again until its function
// joins anew. The function is nil if there is none.
func (l *line) call(withTrials bool) (*function, request) {
	var first *ticket
	var firstPlace time.Time
	for class := range priorities {
		t, since := l.head(class)
		if t == nil || class == forTrial && !withTrials {
			continue
		}
		if place := since.Add(classHandicaps[class]); first == nil || place.Before(firstPlace) {
			first, firstPlace = t, place
		}
	}
	if first == nil {
		return nil, request{}
	}
	l.order[first.want.priority].remove(first)
	return first.function, first.want
}
