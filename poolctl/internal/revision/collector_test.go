package revision

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
)

var hello = reconcile.Request{NamespacedName: client.ObjectKeyFromObject(version(1))}

func collect(t *testing.T, cache client.Client, live client.Reader, after time.Duration) reconcile.Result {
	t.Helper()
	result, err := (&Collector{Client: cache, Live: live, Now: func() time.Time { return time.Now().Add(after) }}).Reconcile(t.Context(), hello)
	must(t, err)
	return result
}

func namesake(n int, uid types.UID) *v1alpha1.Function {
	function := version(n)
	function.UID = uid
	return function
}

// export returns the revisions as kubectl would send them to another cluster.
func export(t *testing.T, c client.Client) (copies []client.Object) {
	t.Helper()
	history, err := list(t.Context(), c, hello.NamespacedName)
	must(t, err)
	for _, stored := range history {
		if len(stored.OwnerReferences) > 0 {
			t.Errorf("the garbage collector would delete a copy of %s", stored.Name)
		}
		stored.UID, stored.ResourceVersion = "", ""
		copies = append(copies, &stored)
	}
	return copies
}

func TestHistorySurvivesARestoreInAnyOrder(t *testing.T) {
	// Version 1 is as the first release stored it.
	released := object(version(1), Of(version(1)), 1)
	released.UID, released.Annotations = "first", nil
	released.OwnerReferences = []metav1.OwnerReference{{Kind: "Function", Name: "hello", UID: "uid", Controller: new(true)}}
	before := cluster(released)
	for _, n := range []int{2, 3, 4, 2} {
		store(t, before, n, n)
	}
	for seed := range uint64(15) {
		c, function := cluster(), namesake(2, "new")
		objects := append(export(t, before), function)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
		for _, object := range objects {
			must(t, c.Create(t.Context(), object))
			for range 2 {
				if function.ResourceVersion != "" {
					must(t, historyIn(c).Store(t.Context(), function, core.Status{Latest: Of(function)}))
				}
				collect(t, c, c, 0)
			}
		}
		history, err := list(t.Context(), c, hello.NamespacedName)
		must(t, err)
		got, want := map[int64]string{}, map[int64]string{}
		for _, stored := range history {
			if name := stored.Labels[api.LabelRevision]; Load(t.Context(), c, function, name) != nil && v1alpha1.RevisionOwner(&stored) == "new" {
				got[stored.Revision] = name
			}
		}
		for number, n := range map[int64]int{1: 1, 3: 3, 4: 4, 5: 2} {
			want[number] = Of(namesake(n, "new")).Name
		}
		if diff := cmp.Diff(want, got); diff != "" || len(history) != 4 {
			t.Fatalf("seed %d: %d revisions (-want +got):\n%s", seed, len(history), diff)
		}

		must(t, c.Delete(t.Context(), function))
		collect(t, c, c, 0)
		expectHistory(t, c)
	}
}

func TestNamesakeInheritsNothingThoughTheDeletionWasNeverSeen(t *testing.T) {
	c := cluster(namesake(2, "new"))
	store(t, c, 2, 1)
	collect(t, c, c, 0)
	expectHistory(t, c)
}

func TestHistoryStaysWhileOnlyTheCacheLacksItsFunction(t *testing.T) {
	c := cluster()
	store(t, c, 2, 1)
	collect(t, c, cluster(version(2)), 0)
	expectHistory(t, c, 1, 2)
}

func TestRestoredRevisionWaitsThirtyDaysForItsFunction(t *testing.T) {
	const day = 24 * time.Hour
	before, c := cluster(), cluster()
	store(t, before, 1, 1)
	must(t, c.Create(t.Context(), export(t, before)[0]))
	if wait := collect(t, c, c, 29*day).RequeueAfter; wait.Round(time.Minute) != day {
		t.Errorf("the next look is in %s, want a day", wait)
	}
	expectHistory(t, c, 1)
	collect(t, c, c, 30*day)
	expectHistory(t, c)
}
