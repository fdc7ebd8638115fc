package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/guard"
)

type backend struct{}

func (backend) Close() {}

// A cluster is a view, and the informers that feed it.
type cluster struct {
	cache.Informers
	t                       *testing.T
	functions, routes, pods *controllertest.FakeInformer
	table                   *slots.Table[backend]
	guards                  *guard.Set
	view                    *View
}

func (c *cluster) GetInformer(_ context.Context, kind client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	switch kind.(type) {
	case *v1alpha1.Route:
		return c.routes, nil
	case *corev1.Pod:
		return c.pods, nil
	default:
		return c.functions, nil
	}
}

func run(t *testing.T, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		synced := func() *controllertest.FakeInformer { return controllertest.NewFakeInformer(controllertest.Synced) }
		c := &cluster{t: t, functions: synced(), routes: synced(), pods: synced(), guards: guard.NewSet(guard.Config{})}
		c.table = slots.NewTable(slots.Config[backend]{QueueDepth: 1, Now: time.Now, Open: func(*rpc.Instance) backend { return backend{} }})
		var err error
		c.view, err = Start(t.Context(), c, c.table, c.guards)
		if err != nil {
			t.Fatal(err)
		}
		test(c)
	})
}

func (c *cluster) wantVerdicts(all bool, want ...string) {
	c.t.Helper()
	synctest.Wait()
	var got []string
	for _, v := range c.view.TakeVerdicts(all) {
		got = append(got, fmt.Sprintf("%s:%s:%d:%s", v.GetName(), v.GetUid(), v.GetGeneration(), v.GetReason()))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Errorf("verdicts (-want +got):\n%s", diff)
	}
}

func (c *cluster) wantRoute(path, want string) {
	c.t.Helper()
	got := ""
	if route := c.view.Routes().Match("", "GET", path).Route; route != nil {
		got = route.Name
	}
	if got != want {
		c.t.Errorf("%s is served by %q, want %q", path, got, want)
	}
}

func route(name, path string, generation int64) *v1alpha1.Route {
	return &v1alpha1.Route{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: "uid", Generation: generation},
		Spec:       v1alpha1.RouteSpec{Path: path, Function: "hello"},
	}
}

func function(namespace string, uid types.UID) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hello", UID: uid}}
}

func TestVerdictsFollowRoutesAndFunctions(t *testing.T) {
	run(t, func(c *cluster) {
		<-c.view.Changed()
		a := route("a", "/x", 1)
		c.routes.Add(a)
		c.functions.Add(function("other", "1"))
		<-c.view.Changed()
		c.wantVerdicts(false, "a:uid:1:FunctionNotFound")

		c.functions.Add(function("team", "2"))
		c.routes.Add(route("b", "/x", 1))
		c.wantVerdicts(false, "a:uid:1:Ready", "b:uid:1:RouteConflict")
		c.wantRoute("/x", "a")
		c.routes.Update(a, a)
		c.wantVerdicts(false)
		c.wantVerdicts(true, "a:uid:1:Ready", "b:uid:1:RouteConflict")

		c.routes.Delete(a)
		c.wantVerdicts(false, "a::0:", "b:uid:1:Ready")
		c.wantRoute("/x", "b")

		c.routes.Update(route("b", "/x", 1), route("b", "/y", 2))
		c.routes.Add(route("c", "/{", 1))
		c.wantVerdicts(false, "b:uid:2:Ready", "c:uid:1:InvalidRoute")
		c.wantRoute("/x", "")
		c.wantRoute("/y", "b")

		c.functions.Delete(function("team", "2"))
		c.wantVerdicts(false, "b:uid:2:FunctionNotFound")
	})
}

func TestVerdictsFollowTargetsAndSecrets(t *testing.T) {
	run(t, func(c *cluster) {
		a := route("a", "/x", 1)
		a.Spec.Function, a.Spec.Targets = "", []v1alpha1.RouteTarget{{Function: "hello", Weight: 1}, {Function: "canary"}}
		a.Spec.Auth = &v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "keys"}}
		c.functions.Add(function("team", "1"))
		c.routes.Add(a)
		c.wantVerdicts(false, "a:uid:1:FunctionNotFound")

		canary := function("team", "2")
		canary.Name = "canary"
		c.functions.Add(canary)
		c.wantVerdicts(false, "a:uid:1:Updating")

		key, _ := routeauth.KeyOf(a)
		c.guards.Set(key.Bare(rpc.CredentialState_CREDENTIAL_STATE_MISSING, ""))
		c.wantVerdicts(false, "a:uid:1:SecretNotFound")
		c.wantRoute("/x", "a") // Or its requests would reach some wider route.
		c.guards.Set(key.Extract(map[string][]byte{"ci": []byte("key")}))
		c.wantVerdicts(false, "a:uid:1:Ready")
	})
}

func TestGuardedRoutesThatTheCacheLeavesOutCloseTheirNamespace(t *testing.T) {
	guarded := route("a", "/x", 1)
	guarded.Spec.Auth = &v1alpha1.RouteAuth{}
	if vital := Budgets()[0].Required; !vital(guarded) || vital(route("a", "/x", 1)) {
		t.Error("the cache must tell of guarded Routes, and of no others")
	}
	run(t, func(c *cluster) {
		closed := func(path string) bool {
			m := c.view.Routes().Match("", "GET", path)
			u, _ := m.Bypassed(c.t.Context(), m.Route, nil)
			return u != nil
		}
		theirs := route("b", "/y", 1)
		theirs.Namespace = "other"
		c.functions.Add(function("team", "1"))
		c.functions.Add(function("other", "2"))
		c.routes.Add(route("a", "/x", 1))
		c.routes.Add(theirs)
		c.wantVerdicts(false, "a:uid:1:Ready", "b:uid:1:Ready")

		standIn := &v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: informer.Placeholder}}
		c.routes.Add(standIn)
		c.wantVerdicts(false, "a:uid:1:AuthUnavailable")
		if !closed("/x") || closed("/y") {
			c.t.Errorf("closed is %t in the namespace, and %t in another", closed("/x"), closed("/y"))
		}
		c.routes.Delete(standIn)
		c.wantVerdicts(false, "a:uid:1:Ready")
		if closed("/x") {
			c.t.Error("the namespace stays closed")
		}
	})
}

func TestCallsDoNotWaitForAFunctionThatIsGone(t *testing.T) {
	old, terminating := function("team", "old"), function("team", "old")
	terminating.DeletionTimestamp = new(metav1.Now())
	for name, test := range map[string]struct {
		change func(*cluster)
		now    types.UID
	}{
		"deleted":     {func(c *cluster) { c.functions.Delete(old) }, ""},
		"terminating": {func(c *cluster) { c.functions.Update(old, terminating) }, ""},
		"replaced":    {func(c *cluster) { c.functions.Update(old, function("team", "new")) }, "new"},
	} {
		run(t, func(c *cluster) {
			c.functions.Add(old)
			call := c.table.Request("old", false)
			test.change(c)
			want := &slots.Refusal{Reason: api.ReasonFunctionNotFound, Message: "the function has been deleted"}
			if diff := cmp.Diff(error(want), call.Wait(c.t.Context(), time.Now())); diff != "" {
				c.t.Errorf("%s: refusal (-want +got):\n%s", name, diff)
			}
			var now types.UID
			if meta := c.view.Function(client.ObjectKeyFromObject(old)); meta != nil {
				now = meta.UID
			}
			if now != test.now {
				c.t.Errorf("%s: the function's UID is %q, want %q", name, now, test.now)
			}
		})
	}
}

func TestInstanceIsDroppedWhenItsPodCanTakeNoCall(t *testing.T) {
	container := func(status corev1.ContainerStatus) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Status.ContainerStatuses = []corev1.ContainerStatus{status} }
	}
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	for name, test := range map[string]struct {
		change func(*corev1.Pod)
		slots  int
	}{
		"restarted before the load": {container(corev1.ContainerStatus{Name: "runtime", RestartCount: 1}), 1},
		"a sidecar restarted":       {container(corev1.ContainerStatus{Name: "sidecar", RestartCount: 5}), 1},
		"restarted":                 {container(corev1.ContainerStatus{Name: "runtime", RestartCount: 2}), 0},
		"exited":                    {container(corev1.ContainerStatus{Name: "runtime", RestartCount: 1, State: exited}), 0},
		"terminating":               {func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }, 0},
		"evicted":                   {func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, 0},
		"replaced":                  {func(pod *corev1.Pod) { pod.UID = "another" }, 0},
	} {
		run(t, func(c *cluster) {
			c.table.Apply(&rpc.Update{Functions: []*rpc.Allotment{{FunctionUid: "f", Limit: 1, Grants: []*rpc.Grant{
				{Slots: 1, Instance: &rpc.Instance{Id: "pod", RuntimeContainer: "runtime", RuntimeRestarts: 1}},
			}}}})
			before := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod"}}
			after := before.DeepCopy()
			test.change(after)
			cached, err := CacheOptions().DefaultTransform(after)
			if err != nil {
				c.t.Fatal(err)
			}
			c.pods.Update(before, cached.(*corev1.Pod))
			if got := c.table.Usage().Slots; got != test.slots {
				c.t.Errorf("%s: %d slots, want %d", name, got, test.slots)
			}
		})
	}
}

func TestCacheKeepsNothingThatATenantCanMakeLarge(t *testing.T) {
	large := strings.Repeat("x", 64<<10)
	meta := metav1.ObjectMeta{Name: "a", Annotations: map[string]string{"a": large}, Finalizers: []string{large}}
	for _, object := range []any{
		&metav1.PartialObjectMetadata{ObjectMeta: meta},
		&v1alpha1.Invocation{ObjectMeta: meta},
		&v1alpha1.Route{ObjectMeta: meta, Status: v1alpha1.RouteStatus{
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Message: large}},
		}},
		&corev1.Pod{ObjectMeta: meta, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: large}}},
		}}},
	} {
		cached, _ := CacheOptions().DefaultTransform(object)
		if text, _ := json.Marshal(cached); len(text) > 1<<10 || cached.(metav1.Object).GetName() != "a" {
			t.Errorf("a %T is cached as %.200s", object, text)
		}
	}
}
