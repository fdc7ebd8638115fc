package core

import "time"

// alarms holds at most one time for each key.
type alarms[K comparable] struct {
	at    map[K]time.Time
	order *indexedHeap[K]
}

func newAlarms[K comparable]() alarms[K] {
	at := map[K]time.Time{}
	return alarms[K]{at, newIndexedHeap(func(a, b K) int { return at[a].Compare(at[b]) })}
}

// set leaves an earlier alarm as it is.
func (a alarms[K]) set(key K, at time.Time) {
	if current, ok := a.at[key]; !ok || at.Before(current) {
		a.cancel(key)
		a.at[key] = at
		a.order.add(key)
	}
}

func (a alarms[K]) cancel(key K) {
	a.order.remove(key)
	delete(a.at, key)
}

// next is zero if no alarm is set.
func (a alarms[K]) next() time.Time {
	if len(a.at) == 0 {
		return time.Time{}
	}
	return a.at[a.order.first()]
}

// takeDue cancels the alarms whose time has come, and returns their keys.
func (a alarms[K]) takeDue(now time.Time) (due []K) {
	for len(a.at) > 0 && !now.Before(a.next()) {
		key := a.order.first()
		a.cancel(key)
		due = append(due, key)
	}
	return due
}
