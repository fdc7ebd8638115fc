package command

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// busyFunction has loaded in 100 ms, and crashed before that.
func busyFunction(name string, instances int32) *v1alpha1.Function {
	fn := newFunction(name)
	millis := func(n int) metav1.Duration { return metav1.Duration{Duration: time.Duration(n) * time.Millisecond} }
	hoursAgo := func(n int) metav1.Time { return metav1.NewTime(time.Now().Add(-time.Duration(n) * time.Hour)) }
	fn.Spec.Scaling.MaxInstances = 32
	fn.Status = v1alpha1.FunctionStatus{
		Revision: "r1", LatestRevision: "r1", Instances: instances,
		LastColdStart: &v1alpha1.ColdStart{
			Time: hoursAgo(10), Pod: "pod-1", Revision: "r1", Wait: millis(70), Claim: millis(1), Fetch: millis(4), Load: millis(25),
		},
		LastFailure: &v1alpha1.InstanceFailure{
			Time: hoursAgo(12), Pod: "pod-0", Revision: "r1", Reason: "RuntimeExited", Message: "it ended\nKeyError",
			Output: "2026-01-31T09:00:00Z \x1b[2Jlast words\n2026-01-31T09:00:01Z KeyError\n",
		},
	}
	setReady(fn, api.ReasonReady, "")
	return fn
}

func instanceOf(function, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: "node-1"}}
	pod.Labels = map[string]string{api.LabelEnvironment: "python", api.LabelFunction: function, api.LabelRevision: "r1"}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

// listing has the cluster call before ahead of each list, and answer with its error.
func (f *fixture) listing(before func(client.ObjectList) error) {
	f.store = interceptor.NewClient(f.store, interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if err := before(list); err != nil {
				return err
			}
			return c.List(ctx, list, options...)
		},
	})
}

func failingOnPods(err error) func(client.ObjectList) error {
	return func(list client.ObjectList) error {
		if _, ok := list.(*corev1.PodList); ok {
			return err
		}
		return nil
	}
}

var errPodsForbidden = apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no right"))

func TestDescribeExplainsAFunction(t *testing.T) {
	route := newRoute("hello", v1alpha1.RouteSpec{Path: "/hello", Function: "hello"})
	setReady(route, api.ReasonRouteConflict, "another has it")
	trigger := &v1alpha1.Trigger{ObjectMeta: named("nightly"), Spec: v1alpha1.TriggerSpec{Function: "hello"}}
	trigger.Status.Source = "@daily"
	setReady(trigger, api.ReasonReady, "")
	f := newFixture(t, busyFunction("hello", 1), instanceOf("hello", "pod-1"), route, trigger,
		instanceOf("other", "pod-2"), newRoute("other", v1alpha1.RouteSpec{Function: "other"}),
		&v1alpha1.Trigger{ObjectMeta: named("other"), Spec: v1alpha1.TriggerSpec{Function: "other"}})
	reporting[*v1alpha1.Function](f, "the function has loaded", api.ReasonReady)

	f.run(0, "function describe hello").prints(
		"Name: hello", "Namespace: team", "Status: Ready: the function has loaded", "Revision: r1", "Environment: python",
		"Source: inline", "Scaling: 1 serving, of 0 to 32", "Age:",
		"", "Instances:", "POD REVISION STATE NODE AGE", "pod-1 r1 Running node-1 -",
		"", "Routes:", "NAME METHODS HOST PATH FUNCTION GUARDS STATUS", "hello * * /hello hello - RouteConflict: another has it",
		"", "Triggers:", "NAME SOURCE DELIVERED FAILED STATUS", "nightly @daily - - Ready",
		"", "Last cold start: 100.0ms, 10h ago, of revision r1 in pod pod-1",
		"wait 70.0ms 70% for a spare pod", "claim 1.0ms 1% to reach the pod and hear back",
		"fetch 4.0ms 4% to put the code in it", "load 25.0ms 25% to import the code",
		"", "Last failure: RuntimeExited, 12h ago, of revision r1 in pod pod-0", "it ended", "| ␛[2Jlast words", "| KeyError")
}

func TestDescribeShowsWhatItCanRead(t *testing.T) {
	for err, want := range map[error]exitCode{errPodsForbidden: 0, rest.ErrNotInCluster: exitFailure} {
		f := newFixture(t, busyFunction("hello", 1))
		f.listing(failingOnPods(err))
		got := f.run(want, "function describe hello")
		if !strings.Contains(got.stdout, "Instances: not shown") || !strings.Contains(got.stdout, "Last cold start: 100.0ms") ||
			!strings.Contains(got.stdout+got.stderr, err.Error()) {
			t.Errorf("when pods fail with %q, it prints\n%s%s", err, got.stdout, got.stderr)
		}
	}
}

func TestDescribeAdvisesCommandsThatExist(t *testing.T) {
	fn := busyFunction("hello", 1)
	fn.Status.LatestRevision = "r2"
	f := newFixture(t, fn)
	for reason, want := range map[api.Reason]string{
		"":                            "'simmer check -n team'",
		api.ReasonUpdating:            "'simmer logs hello -f -n team'",
		api.ReasonAwaitingUpload:      "--code PATH",
		api.ReasonFetchFailed:         "update --help",
		api.ReasonSyntaxError:         "'simmer function rollback hello --to r1 -n team'",
		api.ReasonHandlerNotFound:     "--handler",
		api.ReasonLoadTimeout:         "--load-timeout",
		api.ReasonEnvironmentNotFound: "env create python",
		api.ReasonPoolEmpty:           "env list -o wide",
		"OfALaterVersion":             "'simmer check -n team'",
	} {
		f.report = func(obj client.Object) { setReady(obj, reason, "why") }
		_, advice, _ := strings.Cut(f.run(0, "function describe hello -n team").stdout, "What to do:")
		if !strings.Contains(advice, want) || reason == api.ReasonUpdating && strings.Contains(advice, "rollback") {
			t.Errorf("for %q the advice is %q, want %q", reason, advice, want)
		}
		for _, quoted := range regexp.MustCompile(`'simmer ([^']+)'`).FindAllStringSubmatch(advice, -1) {
			f.run(0, strings.NewReplacer("DURATION", "1s", "RUNTIME", "python").Replace(quoted[1]), "--help")
		}
	}
}
