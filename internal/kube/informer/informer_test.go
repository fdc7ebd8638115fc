package informer

import (
	"context"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type informers struct {
	cache.Informers
	informer *synced
}

func (i informers) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return i.informer, nil
}

// synced is an informer that has nothing to list, and hands its handler to the test.
type synced struct {
	cache.Informer
	handler toolscache.ResourceEventHandler
}

func (s *synced) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	s.handler = handler
	return s, nil
}

func (s *synced) HasSyncedChecker() toolscache.DoneChecker { return s }
func (*synced) Name() string                               { return "test" }

func (*synced) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func TestDeletionsMissedInAGapOfTheWatchAreStillReported(t *testing.T) {
	var got []string
	note := func(verb string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { got = append(got, verb+string(pod.UID)) }
	}
	source := &synced{}
	if err := Follow(t.Context(), informers{informer: source}, &corev1.Pod{}, note("set "), note("remove ")); err != nil {
		t.Fatal(err)
	}
	pod := func(uid types.UID) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod", UID: uid}}
	}
	source.handler.OnAdd(pod("a"), false)
	source.handler.OnUpdate(pod("a"), pod("a"))
	source.handler.OnUpdate(pod("a"), pod("b"))
	source.handler.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: pod("b")})
	if want := []string{"set a", "set a", "remove a", "set b", "remove b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestContainerThatHasEndedCountsAsRestarted(t *testing.T) {
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
		{Name: "starting", State: waiting},
		{Name: "ended", State: ended},
		{Name: "backing off", State: waiting, LastTerminationState: ended, RestartCount: 1},
		{Name: "restarted", LastTerminationState: ended, RestartCount: 1},
	}}}
	if diff := cmp.Diff(map[string]int32{"ended": 1, "backing off": 2, "restarted": 1}, Restarts(pod)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
