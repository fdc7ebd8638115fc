package watch

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed/feedtest"
)

// A world is a trigger that watches a server, on synctest's clock.
type world struct {
	*server
	t       *testing.T
	sink    *feedtest.Sink
	trigger *v1alpha1.Trigger
	stop    func()
	checked int
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		test(&world{server: newServer(), t: t, sink: &feedtest.Sink{}, trigger: &v1alpha1.Trigger{
			Spec: v1alpha1.TriggerSpec{Watch: &v1alpha1.WatchTrigger{APIVersion: "v1", Kind: "Thing"}},
		}})
	})
}

func (w *world) start() {
	time.Sleep(time.Second) // Creation times have no finer grain.
	w.stop = w.sink.Start(w.t.Context(), w.trigger, w.run)
	w.t.Cleanup(w.stop)
	synctest.Wait()
}

// want lets two minutes pass, and compares the new events, as server.do spells them, sorted by object.
func (w *world) want(want string) {
	w.t.Helper()
	time.Sleep(2 * time.Minute)
	synctest.Wait()
	events := w.sink.Seen().Events[w.checked:]
	w.checked += len(events)
	byObject := map[string][]string{}
	for _, event := range events {
		sign := map[string]string{"ADDED": "+", "MODIFIED": "~", "DELETED": "-"}[event.Header.Get("X-Kubernetes-Event-Type")]
		byObject[event.Subject] = append(byObject[event.Subject], sign+path.Base(event.Subject))
	}
	var got []string
	for _, subject := range slices.Sorted(maps.Keys(byObject)) {
		got = append(got, byObject[subject]...)
	}
	if got := strings.Join(got, " "); got != want {
		w.t.Errorf("got %q, want %q", got, want)
	}
}

func (w *world) wantWarning(want string) {
	w.t.Helper()
	if got := strings.Join(w.sink.Seen().Warnings, "\n"); !strings.Contains(got, want) || (want == "") != (got == "") {
		w.t.Errorf("got the warnings %q, want %q", got, want)
	}
}

// hold keeps the function from answering for the objects whose names start with prefix.
func (w *world) hold(prefix string) (release func()) {
	released := make(chan struct{})
	w.sink.Function = func(ctx context.Context, event delivery.Event) delivery.Result {
		if strings.HasPrefix(event.Subject, "shop/"+prefix) {
			select {
			case <-released:
			case <-ctx.Done():
				return delivery.Result{Reason: api.ReasonInterrupted}
			}
		}
		return delivery.Result{}
	}
	return func() { close(released) }
}

func TestOnlyChangesAreDelivered(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start()
		w.want("")
		w.do("+a ~old ~a -a")
		w.want("+a ~a -a ~old")
		got := w.sink.Seen().Events[slices.IndexFunc(w.sink.Seen().Events, func(e delivery.Event) bool { return e.Subject == "shop/old" })]
		want := delivery.Event{
			ID: "uid1-3", Type: "dev.simmer.watch.modified", Subject: "shop/old",
			Header: map[string][]string{"Content-Type": {"application/json"}, "X-Kubernetes-Event-Type": {"MODIFIED"}, "X-Kubernetes-Object-Type": {"Thing"}},
			Body: []byte(`{"apiVersion":"v1","kind":"Thing","metadata":{"creationTimestamp":"2000-01-01T00:00:00Z",` +
				`"name":"old","namespace":"shop","resourceVersion":"3","uid":"uid1"}}` + "\n"),
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("event (-want +got):\n%s", diff)
		}
	})
}

func TestEventTypesAreChosen(t *testing.T) {
	inWorld(t, func(w *world) {
		w.trigger.Spec.Watch.Events = []v1alpha1.WatchEvent{v1alpha1.WatchAdded, v1alpha1.WatchDeleted}
		w.start()
		w.do("+a ~a -a ~old")
		w.want("+a -a")
	})
}

func TestSlowObjectHoldsUpOnlyItself(t *testing.T) {
	inWorld(t, func(w *world) {
		release := w.hold("a")
		w.start()
		w.do("+a +b ~a ~b -a +a")
		w.want("+a +b ~b")
		release()
		w.want("~a -a +a")
	})
}

func TestNewLeaderResumesAtTheOldestUndeliveredChange(t *testing.T) {
	inWorld(t, func(w *world) {
		release := w.hold("b")
		w.start()
		w.do("+a +b +c")
		w.want("+a +b +c")
		w.stop()
		release()
		w.do("-a +d")
		w.start()
		w.want("-a +b +c +d")
		w.stop()
		w.start()
		w.want("")
		w.wantWarning("")
	})
}

func TestExpiredWatchDeliversOnlyTheDifferences(t *testing.T) {
	inWorld(t, func(w *world) {
		w.do("+changed +gone +replaced")
		w.start()
		w.refuse(errDown)
		w.do("+new ~new ~changed ~changed -gone -replaced +replaced +brief -brief")
		w.compact()
		w.want("")
		w.refuse(nil)
		w.want("~changed -gone +new -replaced +replaced")
		w.wantWarning("EventsMissed: the API server no longer had the changes since 2000-01-01T00:00:01Z; 5 differences")
		w.do("~new")
		w.want("~new")
	})
}

func TestNewLeaderWithAnExpiredPositionSaysThatItMissesDeletions(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start()
		w.do("+changed +gone")
		w.want("+changed +gone")
		w.stop()
		w.do("+new ~new ~changed -gone")
		w.compact()
		w.start()
		w.want("~changed +new")
		w.wantWarning("but deletions,")
	})
}

func TestFullQueueStopsTheWatchAndLosesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		release := w.hold("")
		w.start()
		var changes []string
		for i := range maxEvents + 2*pageSize {
			changes = append(changes, fmt.Sprintf("+n%04d", i))
		}
		w.do(strings.Join(changes, " "))
		time.Sleep(time.Hour)
		if seen := w.sink.Seen(); seen.Backlog != maxEvents || len(seen.Events) != parallelism {
			t.Errorf("got %d events with %d under way, want %d with %d", seen.Backlog, len(seen.Events), maxEvents, parallelism)
		}
		w.compact()
		release()
		w.want(strings.Join(changes, " "))
	})
}

func TestPositionThatDoesNotApplyIsDropped(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"another selector": func(w *world) { w.trigger.Spec.Watch.LabelSelector = "team" },
		"another cluster": func(w *world) {
			w.sink.SetStatus(func(s *v1alpha1.TriggerStatus) {
				s.Watch = &v1alpha1.WatchPosition{Scope: scope(w.trigger.Spec.Watch), ResourceVersion: "1000"}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.start()
				w.stop()
				w.do("+a")
				spoil(w)
				w.start()
				w.do("+b")
				w.want("+b")
			})
		})
	}
}

func TestLostRightsShowAndComeBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start()
		w.refuse(apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "", errDown))
		w.do("+a")
		w.want("")
		if got := w.sink.Seen().State; !strings.HasPrefix(got, "WatchForbidden: ") {
			t.Errorf("got %q, want WatchForbidden", got)
		}
		w.refuse(nil)
		w.want("+a")
		if got := w.sink.Seen().State; got != "Ready" {
			t.Errorf("got %q, want Ready", got)
		}
	})
}

func TestWatchesOfANamespaceShareABudgetOfObjects(t *testing.T) {
	inWorld(t, func(w *world) {
		w.budgets.objects.TryAcquire("", namespaceObjects-2)
		w.start()
		w.do("+a +b")
		w.want("+a")
		if got := w.sink.Seen().State; !strings.HasPrefix(got, "OverBudget: ") {
			t.Errorf("got %q, want OverBudget", got)
		}
		w.budgets.objects.Release("", namespaceObjects-2)
		time.Sleep(tooManyPause)
		w.want("+b")
		w.stop()
		if !w.budgets.objects.TryAcquire("", namespaceObjects) {
			t.Error("a watch that has stopped still counts")
		}
	})
}

func TestWatchesOfANamespaceShareTheRoomForEvents(t *testing.T) {
	inWorld(t, func(w *world) {
		const taken = namespaceQueuedBytes - 2*maxBytes/maxEvents
		w.budgets.queued.TryAcquire("", taken)
		w.hold("")
		w.start()
		w.do("+a +b +c")
		w.want("+a +b")
		w.stop()
		if !w.budgets.queued.TryAcquire("", namespaceQueuedBytes-taken) {
			t.Error("a watch that has stopped still takes room")
		}
	})
}

func TestLargeObjectsAreListedInSmallerPages(t *testing.T) {
	inWorld(t, func(w *world) {
		w.largestPage = 2
		w.do("+a +b +c")
		w.start()
		w.refuse(errDown)
		w.do("~c")
		w.compact()
		w.refuse(nil)
		w.want("~c")
	})
}

func TestRelistsThatWaitForAFunctionHoldUpNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		// These are as many as the namespace has pages.
		var stuck []*world
		var releases []func()
		for range namespacePages {
			other := &world{server: newServer(), t: w.t, sink: &feedtest.Sink{}, trigger: w.trigger}
			other.budgets = w.budgets
			stuck, releases = append(stuck, other), append(releases, other.hold(""))
		}
		var changes []string
		for i := range maxEvents + 2*pageSize {
			changes = append(changes, fmt.Sprintf("+n%04d", i))
		}
		miss := func(w *world, changes string) {
			w.start()
			w.refuse(errDown)
			w.do(changes)
			w.compact()
			w.refuse(nil)
			time.Sleep(time.Hour)
		}
		for _, other := range stuck {
			miss(other, strings.Join(changes, " "))
		}
		miss(w, "+a")
		w.want("+a")

		for i, other := range stuck {
			releases[i]()
			other.want(strings.Join(changes, " "))
			other.wantWarning(fmt.Sprintf("; %d differences", len(changes)))
		}
	})
}

// exhaust has many namespaces take all that they can of a pool.
func exhaust(pool *fairshare.Budget, amount int64) {
	for i := range 100 {
		for pool.TryAcquire(fmt.Sprint("heavy", i), amount) {
		}
	}
}

func TestStuckNamespacesCostAnotherNoEvent(t *testing.T) {
	inWorld(t, func(w *world) {
		exhaust(w.budgets.queued, maxBytes/maxEvents)
		release := w.hold("a")
		w.start()
		w.do("+a ~a -a +b -b")
		w.want("+a +b -b")
		w.compact()
		release()
		w.want("~a -a")
		w.wantWarning("")
	})
}

func TestWideWatchesOfOtherNamespacesStopNoNarrowOne(t *testing.T) {
	inWorld(t, func(w *world) {
		exhaust(w.budgets.objects, 1)
		w.start()
		w.do("+a +b")
		w.want("+a +b")
	})
}
