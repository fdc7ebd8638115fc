package core

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func connections(n int) func(*Function) {
	return func(f *Function) { f.Latest.Spec.Scaling.Connections = new(int32(n)) }
}

// openSockets opens n at once, spread over the routers.
func (w *world) openSockets(f *simFunction, n int) []*simCall {
	sockets := make([]*simCall, n)
	for i := range sockets {
		sockets[i] = w.openSocket(f, w.routers[i%len(w.routers)])
	}
	w.run(time.Second)
	return sockets
}

// wantRooms checks how many of the open sockets each instance has, the fewest first.
func wantRooms(t *testing.T, w *world, want ...int) {
	t.Helper()
	rooms := map[*simPod]int{}
	for _, c := range w.calls {
		if c.socket && c.running() {
			rooms[c.pod]++
		}
	}
	if got := slices.Sorted(maps.Values(rooms)); !slices.Equal(got, want) {
		t.Fatalf("instances have %v sockets, want %v", got, want)
	}
}

func TestSocketsShareOneInstanceAndLeaveRoomForCalls(t *testing.T) {
	for _, loader := range []bool{true, false} {
		w := newWorld(t, 5, 3, loader)
		f := w.addFunction(concurrency(1))
		w.settle()
		w.openSockets(f, 40)
		wantRooms(t, w, 40)
		c := w.call(f, w.routers[1])
		w.run(time.Second)
		if !c.running() || len(w.claimed(f)) != 1 {
			t.Errorf("with loader %v the call runs: %v, on one of %d pods; want it on the only one", loader, c.running(), len(w.claimed(f)))
		}
	}
}

func TestSocketsFillOneInstanceBeforeTheNext(t *testing.T) {
	w := newWorld(t, 5, 3, true)
	f := w.addFunction(connections(10), instances(2, 3))
	w.run(time.Second)
	// One router gets far more than its share.
	w.openSockets(f, 3)
	for range 7 {
		w.openSocket(f, w.routers[0])
		w.settle()
	}
	wantRooms(t, w, 10)
	w.openSockets(f, 4)
	wantRooms(t, w, 4, 10)

	sockets := w.openSockets(f, 18)
	wantRooms(t, w, 10, 10, 10)
	if got := count(sockets, (*simCall).waiting); got != 2 {
		t.Errorf("%d sockets wait at maxInstances, want 2", got)
	}
}

func TestARoomStaysTogetherThroughAChangeOfLeader(t *testing.T) {
	w := newWorld(t, 5, 3, true)
	f := w.addFunction(instances(3, 3))
	w.run(time.Second)
	first := w.openSockets(f, 1)[0]
	// The new leader hears of the room's pod last.
	w.pods = append(slices.DeleteFunc(w.pods, func(p *simPod) bool { return p == first.pod }), first.pod)
	w.replaceLeader()
	w.settle()
	w.openSockets(f, 9)
	wantRooms(t, w, 10)

	f.MinInstances, f.IdleTimeout = 0, time.Second
	w.apply(f)
	w.run(time.Minute)
	w.openSockets(f, 3)
	wantRooms(t, w, 13)
	if got := len(w.claimed(f)); got != 1 {
		t.Errorf("the function keeps %d pods, want only the room's", got)
	}
}

func TestAWarmFunctionTakesSocketsWhilePoolctlIsAway(t *testing.T) {
	w := newWorld(t, 2, 2, true)
	f := w.addFunction(instances(1, 1))
	w.run(time.Second)
	w.openSockets(f, 1)
	for _, r := range w.routers {
		r.cut = true
		w.breakStream(r)
	}
	w.openSockets(f, 4)
	wantRooms(t, w, 5)
}

func TestSocketsTakeCallSlotsWhereThereAreNoOthers(t *testing.T) {
	t.Run("single use", func(t *testing.T) {
		w := newWorld(t, 5, 2, true)
		f := w.addFunction(singleUse)
		w.settle()
		w.openSockets(f, 3)
		wantRooms(t, w, 1, 1, 1)
	})
	t.Run("a loader that counts them as calls", func(t *testing.T) {
		w := newWorld(t, 0, 2, true)
		w.socketsAreCalls = true
		w.changePool(func(pool *Pool) { pool.Replicas = 5 })
		f := w.addFunction(concurrency(2))
		w.run(time.Second)
		w.openSockets(f, 4)
		wantRooms(t, w, 2, 2)
	})
}
