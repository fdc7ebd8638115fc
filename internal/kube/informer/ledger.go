package informer

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A ledger decides which objects of one kind an informer has.
type ledger struct {
	budget *Budget

	mu       sync.Mutex          // guards the fields below, and all that they hold
	accounts map[string]*account // by namespace
	entries  map[types.NamespacedName]*entry
	// missing are the entries that have come to fit since their objects were seen.
	missing map[types.NamespacedName]bool
}

// An account is one namespace's part of a ledger.
type account struct {
	entries []*entry // oldest first
	// The first fitting of the entries are within the budget, and take bytes.
	fitting, bytes int
	// absent counts the vital entries that the informer lacks.
	absent int
}

type entry struct {
	key                 types.NamespacedName
	uid                 types.UID
	created, generation int64
	version             string
	bytes               int
	reported, vital     bool
	// object is what the informer has, or nil.
	object client.Object
}

func olderFirst(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.key.Name, b.key.Name))
}

func newLedger(budget *Budget) *ledger {
	return &ledger{
		budget: budget, accounts: map[string]*account{},
		entries: map[types.NamespacedName]*entry{}, missing: map[types.NamespacedName]bool{},
	}
}

// apply records an event, and returns those that the informer gets in its place.
func (l *ledger) apply(change watch.EventType, object client.Object) (events []watch.Event) {
	key := client.ObjectKeyFromObject(object)
	next := &entry{
		key: key, uid: object.GetUID(), created: object.GetCreationTimestamp().Unix(), generation: object.GetGeneration(),
		version: object.GetResourceVersion(), bytes: footprint(object), reported: l.budget.Reported != nil && l.budget.Reported(object),
		vital: l.budget.Vital != nil && l.budget.Vital(object),
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := cmp.Or(l.accounts[key.Namespace], &account{})
	l.accounts[key.Namespace] = a
	wasAbsent := a.absent
	if before := l.entries[key]; before != nil {
		a.absent -= before.absence()
		next.object = before.object
		a.remove(before)
		delete(l.entries, key)
	}
	if change != watch.Deleted {
		a.insert(next)
		l.entries[key] = next
	}
	for _, e := range a.shrink(l.budget) {
		delete(l.missing, e.key)
		if e != next && e.object != nil {
			events = append(events, watch.Event{Type: watch.Deleted, Object: at(e.object, next.version)})
			e.object = nil
			a.absent += e.absence()
		}
	}
	for _, e := range a.grow(l.budget) {
		l.missing[e.key] = true
	}
	delete(l.missing, key)
	switch {
	case change != watch.Deleted && a.index(next) < a.fitting:
		events = append(events, watch.Event{Type: change, Object: object})
		next.object = object
	case next.object != nil:
		events = append(events, watch.Event{Type: watch.Deleted, Object: object})
		next.object = nil
	}
	if change != watch.Deleted {
		a.absent += next.absence()
	}
	if len(a.entries) == 0 {
		delete(l.accounts, key.Namespace)
	}
	return l.withStandIn(events, object, wasAbsent, a.absent)
}

// absence is what e adds to its account's absent.
func (e *entry) absence() int {
	if e.vital && e.object == nil {
		return 1
	}
	return 0
}

// withStandIn adds to the events that cause has brought about the coming or going of its namespace's StandIn.
func (l *ledger) withStandIn(events []watch.Event, cause client.Object, wasAbsent, absent int) []watch.Event {
	if (wasAbsent == 0) == (absent == 0) {
		return events
	}
	standIn := at(l.budget.Kind, cause.GetResourceVersion())
	standIn.SetNamespace(cause.GetNamespace())
	standIn.SetName(StandIn)
	if absent == 0 {
		return append(events, watch.Event{Type: watch.Deleted, Object: standIn})
	}
	return slices.Insert(events, 0, watch.Event{Type: watch.Added, Object: standIn})
}

// at returns a copy of an object with another resourceVersion.
func at(object client.Object, version string) client.Object {
	object = object.DeepCopyObject().(client.Object)
	object.SetResourceVersion(version)
	return object
}

func (l *ledger) missingKeys() []types.NamespacedName {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.missing))
}

// fill returns the events that give the informer an object that was missing. If it
// has changed there are none, and the watch brings it.
func (l *ledger) fill(object client.Object) []watch.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := client.ObjectKeyFromObject(object)
	if !l.missing[key] || l.entries[key].version != object.GetResourceVersion() {
		return nil
	}
	delete(l.missing, key)
	a, e := l.accounts[key.Namespace], l.entries[key]
	wasAbsent := a.absent
	a.absent -= e.absence()
	e.object = object
	return l.withStandIn([]watch.Event{{Type: watch.Added, Object: object}}, object, wasAbsent, a.absent)
}

func (l *ledger) excess(limit int) (all []Excess) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.accounts {
		end := len(all) + limit
		for _, e := range a.entries[a.fitting:] {
			if !e.reported && len(all) < end {
				all = append(all, Excess{Budget: l.budget, NamespacedName: e.key, UID: e.uid, Generation: e.generation, ResourceVersion: e.version})
			}
		}
	}
	return all
}

func (a *account) index(e *entry) int {
	i, _ := slices.BinarySearchFunc(a.entries, e, olderFirst)
	return i
}

func (a *account) insert(e *entry) {
	i := a.index(e)
	a.entries = slices.Insert(a.entries, i, e)
	if i < a.fitting {
		a.fitting++
		a.bytes += e.bytes
	}
}

func (a *account) remove(e *entry) {
	i := a.index(e)
	a.entries = slices.Delete(a.entries, i, i+1)
	if i < a.fitting {
		a.fitting--
		a.bytes -= e.bytes
	}
}

// shrink returns the entries that no longer fit.
func (a *account) shrink(budget *Budget) []*entry {
	before := a.fitting
	for a.fitting > budget.Objects || a.bytes > budget.Bytes {
		a.fitting--
		a.bytes -= a.entries[a.fitting].bytes
	}
	return a.entries[a.fitting:before]
}

// grow returns the entries that have come to fit.
func (a *account) grow(budget *Budget) []*entry {
	before := a.fitting
	for a.fitting < min(len(a.entries), budget.Objects) && a.bytes+a.entries[a.fitting].bytes <= budget.Bytes {
		a.bytes += a.entries[a.fitting].bytes
		a.fitting++
	}
	return a.entries[before:a.fitting]
}
