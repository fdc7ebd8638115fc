package core

import "container/heap"

// An indexedHeap is a set that knows its first member. Each change takes logarithmic
// time. What a member is ranked by must not change while it is in the set.
type indexedHeap[T comparable] struct {
	compare func(a, b T) int
	members []T // a heap
	index   map[T]int
}

func newIndexedHeap[T comparable](compare func(a, b T) int) *indexedHeap[T] {
	return &indexedHeap[T]{compare: compare, index: map[T]int{}}
}

// add takes a member that is not in the set.
func (r *indexedHeap[T]) add(member T) { heap.Push(r, member) }

func (r *indexedHeap[T]) remove(member T) {
	if at, ok := r.index[member]; ok {
		heap.Remove(r, at)
	}
}

// first must not be called on an empty set.
func (r *indexedHeap[T]) first() T { return r.members[0] }

// The rest implements heap.Interface.

func (r *indexedHeap[T]) Len() int           { return len(r.members) }
func (r *indexedHeap[T]) Less(i, j int) bool { return r.compare(r.members[i], r.members[j]) < 0 }

func (r *indexedHeap[T]) Swap(i, j int) {
	r.members[i], r.members[j] = r.members[j], r.members[i]
	r.index[r.members[i]], r.index[r.members[j]] = i, j
}

func (r *indexedHeap[T]) Push(member any) {
	r.index[member.(T)] = len(r.members)
	r.members = append(r.members, member.(T))
}

func (r *indexedHeap[T]) Pop() any {
	end := len(r.members) - 1
	last := r.members[end]
	clear(r.members[end:])
	r.members = r.members[:end]
	delete(r.index, last)
	return last
}
