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

// A tracker decides which objects of one kind an informer has.
type tracker struct {
	budget *Budget

	mu      sync.Mutex        // guards the fields below, and all that they hold
	usages  map[string]*usage // by namespace
	entries map[types.NamespacedName]*entry
	// missing are the entries that have come to fit since their objects were seen.
	missing map[types.NamespacedName]bool
}

// A usage is one namespace's part of a tracker.
type usage struct {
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

func newTracker(budget *Budget) *tracker {
	return &tracker{
		budget: budget, usages: map[string]*usage{},
		entries: map[types.NamespacedName]*entry{}, missing: map[types.NamespacedName]bool{},
	}
}

// apply records an event, and returns those that the informer gets in its place.
func (t *tracker) apply(change watch.EventType, object client.Object) (events []watch.Event) {
	key := client.ObjectKeyFromObject(object)
	next := &entry{
		key: key, uid: object.GetUID(), created: object.GetCreationTimestamp().Unix(), generation: object.GetGeneration(),
		version: object.GetResourceVersion(), bytes: footprint(object), reported: t.budget.Reported != nil && t.budget.Reported(object),
		vital: t.budget.Required != nil && t.budget.Required(object),
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	u := cmp.Or(t.usages[key.Namespace], &usage{})
	t.usages[key.Namespace] = u
	wasAbsent := u.absent
	if before := t.entries[key]; before != nil {
		u.absent -= before.absence()
		next.object = before.object
		u.remove(before)
		delete(t.entries, key)
	}
	if change != watch.Deleted {
		u.insert(next)
		t.entries[key] = next
	}
	for _, e := range u.shrink(t.budget) {
		delete(t.missing, e.key)
		if e != next && e.object != nil {
			events = append(events, watch.Event{Type: watch.Deleted, Object: withVersion(e.object, next.version)})
			e.object = nil
			u.absent += e.absence()
		}
	}
	for _, e := range u.grow(t.budget) {
		t.missing[e.key] = true
	}
	delete(t.missing, key)
	switch {
	case change != watch.Deleted && u.index(next) < u.fitting:
		events = append(events, watch.Event{Type: change, Object: object})
		next.object = object
	case next.object != nil:
		events = append(events, watch.Event{Type: watch.Deleted, Object: object})
		next.object = nil
	}
	if change != watch.Deleted {
		u.absent += next.absence()
	}
	if len(u.entries) == 0 {
		delete(t.usages, key.Namespace)
	}
	return t.withStandIn(events, object, wasAbsent, u.absent)
}

// absence is what e adds to its usage's absent.
func (e *entry) absence() int {
	if e.vital && e.object == nil {
		return 1
	}
	return 0
}

// withStandIn adds to the events that cause has brought about the coming or going of its namespace's Placeholder.
func (t *tracker) withStandIn(events []watch.Event, cause client.Object, wasAbsent, absent int) []watch.Event {
	if (wasAbsent == 0) == (absent == 0) {
		return events
	}
	standIn := withVersion(t.budget.Kind, cause.GetResourceVersion())
	standIn.SetNamespace(cause.GetNamespace())
	standIn.SetName(Placeholder)
	if absent == 0 {
		return append(events, watch.Event{Type: watch.Deleted, Object: standIn})
	}
	return slices.Insert(events, 0, watch.Event{Type: watch.Added, Object: standIn})
}

// withVersion returns a copy of an object with another resourceVersion.
func withVersion(object client.Object, version string) client.Object {
	object = object.DeepCopyObject().(client.Object)
	object.SetResourceVersion(version)
	return object
}

func (t *tracker) missingKeys() []types.NamespacedName {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.missing))
}

// fill returns the events that give the informer an object that was missing. If it
// has changed there are none, and the watch brings it.
func (t *tracker) fill(object client.Object) []watch.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := client.ObjectKeyFromObject(object)
	if !t.missing[key] || t.entries[key].version != object.GetResourceVersion() {
		return nil
	}
	delete(t.missing, key)
	u, e := t.usages[key.Namespace], t.entries[key]
	wasAbsent := u.absent
	u.absent -= e.absence()
	e.object = object
	return t.withStandIn([]watch.Event{{Type: watch.Added, Object: object}}, object, wasAbsent, u.absent)
}

func (t *tracker) excess(limit int) (all []Excess) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range t.usages {
		end := len(all) + limit
		for _, e := range u.entries[u.fitting:] {
			if !e.reported && len(all) < end {
				all = append(all, Excess{Budget: t.budget, NamespacedName: e.key, UID: e.uid, Generation: e.generation, ResourceVersion: e.version})
			}
		}
	}
	return all
}

func (u *usage) index(e *entry) int {
	i, _ := slices.BinarySearchFunc(u.entries, e, olderFirst)
	return i
}

func (u *usage) insert(e *entry) {
	i := u.index(e)
	u.entries = slices.Insert(u.entries, i, e)
	if i < u.fitting {
		u.fitting++
		u.bytes += e.bytes
	}
}

func (u *usage) remove(e *entry) {
	i := u.index(e)
	u.entries = slices.Delete(u.entries, i, i+1)
	if i < u.fitting {
		u.fitting--
		u.bytes -= e.bytes
	}
}

// shrink returns the entries that no longer fit.
func (u *usage) shrink(budget *Budget) []*entry {
	before := u.fitting
	for u.fitting > budget.Objects || u.bytes > budget.Bytes {
		u.fitting--
		u.bytes -= u.entries[u.fitting].bytes
	}
	return u.entries[u.fitting:before]
}

// grow returns the entries that have come to fit.
func (u *usage) grow(budget *Budget) []*entry {
	before := u.fitting
	for u.fitting < min(len(u.entries), budget.Objects) && u.bytes+u.entries[u.fitting].bytes <= budget.Bytes {
		u.bytes += u.entries[u.fitting].bytes
		u.fitting++
	}
	return u.entries[before:u.fitting]
}
