package informer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A server is an API server for ConfigMaps, and for one informer.
type server struct {
	client.Reader
	t       *testing.T
	streams bool
	objects map[string]*corev1.ConfigMap
	version int
	events  *watch.RaceFreeFakeWatcher
	// untrimmed counts the objects that have been listed and not yet transformed.
	untrimmed int
}

func (s *server) set(key string, created, bytes int) {
	s.version++
	namespace, name, _ := strings.Cut(key, "/")
	s.objects[key] = &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, ResourceVersion: strconv.Itoa(s.version),
			CreationTimestamp: metav1.Unix(int64(created), 0), Annotations: map[string]string{"note": strings.Repeat("x", 100<<10)},
		},
		Data: map[string]string{"value": strings.Repeat("x", bytes)},
	}
	if s.events != nil {
		s.events.Modify(s.objects[key].DeepCopy())
	}
}

func (s *server) remove(key string) {
	if object := s.objects[key]; object != nil {
		s.version++
		delete(s.objects, key)
		s.events.Delete(withVersion(object, strconv.Itoa(s.version)))
	}
}

func (s *server) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	asked := new(client.ListOptions).ApplyOptions(options)
	name, _ := asked.FieldSelector.RequiresExactMatch(metav1.ObjectNameField)
	list.(*corev1.ConfigMapList).Items = []corev1.ConfigMap{*s.objects[asked.Namespace+"/"+name].DeepCopy()}
	return nil
}

func (s *server) page(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if s.untrimmed > 0 || options.Limit == 0 || options.ResourceVersion != "" {
		s.t.Errorf("asked for %+v with %d whole objects in memory; want a page at a time", options, s.untrimmed)
	}
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(s.version)}}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if len(list.Items) == int(options.Limit) {
			list.Continue = key
			break
		}
		if key >= options.Continue {
			list.Items = append(list.Items, *s.objects[key].DeepCopy())
		}
	}
	s.untrimmed = len(list.Items)
	return list, nil
}

func (s *server) watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.events = watch.NewRaceFreeFake()
	switch {
	case options.SendInitialEvents == nil:
	case !s.streams:
		return nil, errors.New("sendInitialEvents is forbidden")
	default:
		for _, object := range s.objects {
			s.events.Add(object.DeepCopy())
		}
		s.events.Action(watch.Bookmark, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: strconv.Itoa(s.version), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}})
	}
	return s.events, nil
}

func TestCacheHoldsTheOldestObjectsThatFitEachNamespace(t *testing.T) {
	const large = 40 << 10 // two fit
	for _, streams := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{t: t, streams: streams, objects: map[string]*corev1.ConfigMap{}}
			for i := range 60 {
				s.set(fmt.Sprintf("many/%02d", i), 100-i, 0)
			}
			s.set("quiet/a", 200, large)
			limiter := &Limiter{live: s, budgets: []Budget{{Kind: &corev1.ConfigMap{}, Objects: 3, Bytes: 100 << 10}}}
			cached := limiter.newInformer(&toolscache.ListWatch{ListWithContextFunc: s.page, WatchFuncWithContext: s.watch}, &corev1.ConfigMap{}, 0, nil)
			if err := cached.SetTransform(func(object any) (any, error) {
				s.untrimmed--
				TrimMeta(object.(metav1.Object))
				return object, nil
			}); err != nil {
				t.Fatal(err)
			}
			go cached.RunWithContext(t.Context())
			expect := func(want ...string) {
				t.Helper()
				time.Sleep(2 * readmitInterval)
				synctest.Wait()
				if got := slices.Sorted(slices.Values(cached.GetStore().ListKeys())); !slices.Equal(got, want) {
					t.Fatalf("streams = %t: the cache has %v, want %v", streams, got, want)
				}
			}
			expect("many/57", "many/58", "many/59", "quiet/a")
			if excess := limiter.Excess(2); len(excess) != 2 || excess[0].String() != "many/56" || excess[0].Kind.Kind != "ConfigMap" {
				t.Errorf("the excess is %+v, want many/56 and one more", excess)
			}

			s.remove("many/58")
			expect("many/56", "many/57", "many/59", "quiet/a")
			if got, want := cached.LastSyncResourceVersion(), strconv.Itoa(s.version); got != want {
				t.Errorf("the watch would resume at %s, want %s", got, want)
			}
			s.set("many/59", 41, 3*large)
			expect("quiet/a")

			// Whatever happens, the cache is what a replica that starts now would have.
			random := rand.New(rand.NewPCG(1, 2))
			for i := range 60 {
				s.remove(fmt.Sprintf("many/%02d", i))
			}
			for range 200 {
				for range 3 {
					if i := random.IntN(6); random.IntN(3) == 0 {
						s.remove(fmt.Sprintf("many/%d", i))
					} else {
						s.set(fmt.Sprintf("many/%d", i), i, large*random.IntN(2))
					}
				}
				var want []string
				bytes := 0
				for _, key := range slices.Sorted(maps.Keys(s.objects)) {
					bytes += len(s.objects[key].Data["value"])
					if key == "quiet/a" || len(want) < 3 && bytes <= 2*large {
						want = append(want, key)
					}
				}
				expect(want...)
			}
		})
	}
}

func TestStandInIsThereWheneverAVitalObjectIsNot(t *testing.T) {
	for _, streams := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{t: t, streams: streams, objects: map[string]*corev1.ConfigMap{}}
			s.set("a/old", 1, 0)
			s.set("a/vital", 2, 0)
			s.set("b/vital", 1, 0)
			s.set("b/new", 2, 0)
			limiter := &Limiter{live: s, budgets: []Budget{{
				Kind: &corev1.ConfigMap{}, Objects: 1, Bytes: 1 << 20, Required: func(o client.Object) bool { return o.GetName() == "vital" },
			}}}
			cached := limiter.newInformer(&toolscache.ListWatch{ListWithContextFunc: s.page, WatchFuncWithContext: s.watch}, &corev1.ConfigMap{}, 0, nil)
			seen := make(chan string, 100)
			note := func(sign string) func(any) {
				return func(o any) { seen <- sign + client.ObjectKeyFromObject(o.(client.Object)).String() }
			}
			if _, err := cached.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: note("+"), DeleteFunc: note("-")}); err != nil {
				t.Fatal(err)
			}
			go cached.RunWithContext(t.Context())
			events := func() (all []string) {
				time.Sleep(2 * readmitInterval)
				synctest.Wait()
				for len(seen) > 0 {
					all = append(all, <-seen)
				}
				return all
			}
			expect := func(got []string, want ...string) {
				t.Helper()
				if !slices.Equal(got, want) {
					t.Fatalf("streams = %t: got %v, want %v", streams, got, want)
				}
			}
			expect(slices.Sorted(slices.Values(events())), "+a/"+Placeholder, "+a/old", "+b/vital")
			s.set("a/vital", 2, 1)
			expect(events())
			s.remove("a/old")
			expect(events(), "-a/old", "+a/vital", "-a/"+Placeholder)
			s.set("a/old", 1, 0)
			expect(events(), "+a/"+Placeholder, "-a/vital", "+a/old")
			s.remove("a/vital")
			expect(events(), "-a/"+Placeholder)
		})
	}
}

func TestFootprintCountsWhatEncodesToLittle(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: make([]corev1.Container, 1000)}}
	if got := footprint(pod); got < 300<<10 || got > 600<<10 {
		t.Errorf("1,000 empty containers take %d bytes, want about 400 each", got)
	}
}
