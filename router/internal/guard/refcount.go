package guard

import (
	"context"
	"sync"
)

// refCounted runs one task for each key, for as long as some guard has it.
type refCounted[K comparable, V any] struct {
	mu    sync.Mutex
	tasks map[K]*task[V]
}

type task[V any] struct {
	value V
	users int
	stop  context.CancelFunc
}

func (s *refCounted[K, V]) acquire(ctx context.Context, key K, start func(context.Context) V) (value V, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tasks[key]
	if t == nil {
		if s.tasks == nil {
			s.tasks = map[K]*task[V]{}
		}
		ctx, stop := context.WithCancel(ctx)
		t = &task[V]{value: start(ctx), stop: stop}
		s.tasks[key] = t
	}
	t.users++
	return t.value, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.users--
		if t.users == 0 {
			t.stop()
			delete(s.tasks, key)
		}
	}
}

func (s *refCounted[K, V]) each(visit func(V)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		visit(t.value)
	}
}
