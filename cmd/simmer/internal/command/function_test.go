package command

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routeowner"
)

const createHello = "function create --name hello --env python --code hello.py --route /hello"

func TestCreateSetsEveryFieldAndOwnsItsRoute(t *testing.T) {
	f := newFixture(t)
	f.run(0, `fn create hello --env python --code hello.py --handler hello.main --timeout 5s --load-timeout 6s --idle-timeout 7s
		--concurrency 1 --connections 50 --min-instances 2 --max-instances 3 --single-use
		--prefix /a --keep-prefix --host example.com --method get,POST --method GET`).
		prints("function.simmer.dev/hello created", "route.simmer.dev/hello created")

	fn, route := stored[v1alpha1.Function](f, "hello"), stored[v1alpha1.Route](f, "hello")
	seconds := func(n int) *metav1.Duration { return &metav1.Duration{Duration: time.Duration(n) * time.Second} }
	if diff := cmp.Diff(v1alpha1.FunctionSpec{
		Environment: "python", Source: v1alpha1.Source{Files: map[string]string{"hello.py": helloCode}},
		Handler: "hello.main", Timeout: seconds(5), LoadTimeout: seconds(6),
		Scaling: v1alpha1.Scaling{Concurrency: new(int32(1)), Connections: new(int32(50)), MinInstances: 2, MaxInstances: 3, IdleTimeout: seconds(7), SingleUse: true},
	}, fn.Spec); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(v1alpha1.RouteSpec{
		Function: "hello", Prefix: "/a", KeepPrefix: true, Host: "example.com", Methods: []string{"GET", "POST"},
	}, route.Spec); diff != "" {
		t.Error(diff)
	}
	if owners := route.OwnerReferences; len(owners) != 1 || owners[0].UID != fn.UID {
		t.Errorf("the route's owners are %v, want the function", owners)
	}
}

func TestCreateWaitsThroughPassingStates(t *testing.T) {
	f := newFixture(t)
	functionReads := reporting[*v1alpha1.Function](f, "starting", api.ReasonPoolNotReady, api.ReasonLoading, api.ReasonReady)
	routeReads := reporting[*v1alpha1.Route](f, "", api.ReasonFunctionNotFound, api.ReasonReady)
	f.run(0, createHello).says("Waiting for function hello: PoolNotReady: starting")
	if *functionReads != 3 || *routeReads != 2 {
		t.Errorf("returned after %d looks at the function and %d at the route, want 3 and 2", *functionReads, *routeReads)
	}
}

func TestLazyFunctionSaysThatItsCodeHasNotLoaded(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct {
		line, loaded, latest string
		says                 bool
	}{
		{createHello + " --lazy --dry-run=server", "", "", false},
		{"fn create hasty --env python --code hello.py --lazy --wait=false", "", "", true},
		{createHello + " --lazy", "", "r1", true},
		{"fn update hello --max-instances 2", "r1", "r1", false},
		{"fn update hello --handler other", "r1", "r2", true},
		{"fn update hello --lazy=false --wait=false", "r1", "r2", false},
	} {
		f.report = func(obj client.Object) {
			setReady(obj, api.ReasonReady, "")
			if fn, ok := obj.(*v1alpha1.Function); ok {
				fn.Status.LastLoadedRevision, fn.Status.LatestRevision = step.loaded, step.latest
			}
		}
		if got := f.run(0, step.line).stderr; strings.Contains(got, "has not been loaded yet") != step.says {
			t.Errorf("%s: got %q on standard error", step.line, got)
		}
	}
}

func TestOpenPoolIsNamedAtDeployAndInDescribe(t *testing.T) {
	f := newFixture(t)
	f.report = func(obj client.Object) {
		setReady(obj, api.ReasonReady, "")
		if fn, ok := obj.(*v1alpha1.Function); ok {
			fn.Status.Conditions = append(fn.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionIsolated, Status: metav1.ConditionFalse, Message: "exceeded quota"})
		}
	}
	f.run(0, createHello).says("Warning: function hello is not isolated: exceeded quota")
	if got := f.run(0, "function describe hello").stdout; !strings.Contains(got, "no: exceeded quota") {
		t.Errorf("describe prints\n%s", got)
	}
}

func TestMomentaryFailureIsWaitedOut(t *testing.T) {
	f := newFixture(t)
	f.prepare = func(a *app) { a.statusLag = time.Hour }
	reporting[*v1alpha1.Function](f, "", api.ReasonEnvironmentNotFound, api.ReasonReady)
	if got := f.run(0, createHello).stderr; got != "" {
		t.Errorf("got %q on standard error", got)
	}
}

func TestUnknownEnvironmentListsThoseThatExist(t *testing.T) {
	f := newFixture(t)
	reporting[*v1alpha1.Function](f, "no such pool \x1b[2J", api.ReasonEnvironmentNotFound)
	f.run(exitNotReady, "fn create first --env python --code hello.py").says("has no environments")
	f.run(0, "env create node --image node --wait=false")
	f.run(0, "env create py --image python --wait=false")
	f.run(exitNotReady, createHello).says(
		"EnvironmentNotFound: no such pool ␛[2J", "Environments in namespace team: node, py.", "function and its route were created")
}

func TestConflictingRouteFailsTheCommandThatSavedIt(t *testing.T) {
	f := newFixture(t)
	reporting[*v1alpha1.Route](f, "taken by team/other", api.ReasonRouteConflict)
	f.run(exitNotReady, createHello).says("route hello is not ready: RouteConflict: taken by team/other")
	f.run(0, "fn update hello --handler other").says("Warning: route hello is not ready")
}

func TestRefusedRouteLeavesNoFunction(t *testing.T) {
	for _, passesDryRun := range []bool{false, true} {
		f := newFixture(t)
		wroteFunction := false
		f.admit = func(obj client.Object, dryRun bool) error {
			if _, ok := obj.(*v1alpha1.Function); ok {
				wroteFunction = true
			} else if !dryRun || !passesDryRun {
				return errors.New("denied by policy")
			}
			return nil
		}
		f.run(exitFailure, createHello).prints().says("denied by policy", "Nothing was created")
		if stored[v1alpha1.Function](f, "hello") != nil || wroteFunction != passesDryRun {
			t.Errorf("with a dry run that passes (%t), the function was written or left behind", passesDryRun)
		}
	}
}

func TestCreatingTwicePointsToUpdate(t *testing.T) {
	f := newFixture(t)
	f.run(0, createHello)
	f.run(exitFailure, createHello+" -n team").says("already exists", "'simmer function update hello -n team'")
}

func TestDryRunsSaveNothing(t *testing.T) {
	old := newFunction("old")
	f := newFixture(t, old)
	for _, mode := range []string{" --dry-run=client", " --dry-run=server"} {
		if got := f.run(0, createHello+mode+" -o json").stdout; strings.Contains(got, "ownerReferences") || !strings.Contains(got, `"Route"`) {
			t.Errorf("want a route with no owner, got %s", got)
		}
		f.run(0, "fn update old --handler new --route /old"+mode)
		f.run(0, "fn delete old"+mode)
	}
	f.run(0, "fn list -o name").prints("function.simmer.dev/old")
	f.run(0, "route list").prints().says("No routes in namespace team")
	if diff := cmp.Diff(old.Spec, stored[v1alpha1.Function](f, "old").Spec); diff != "" {
		t.Error(diff)
	}
}

func TestPrintedYAMLHoldsTheSourceExactly(t *testing.T) {
	f := newFixture(t)
	for _, code := range []string{helloCode, "\ufeffa\r\nb\r\n", "\n  a \n\tb\n\n", "\ta\n", "a\u0085b\u2028c\x7f\x1b😀\n", "no", "1e3", "---\n"} {
		f.write("hello.py", code)
		printed := f.run(0, "fn create hello --env python --code hello.py --dry-run -o yaml").stdout
		var fn v1alpha1.Function
		f.must(yaml.UnmarshalStrict([]byte(printed), &fn))
		if got := fn.Spec.Source.Files["hello.py"]; got != code {
			t.Errorf("%q came back as %q", code, got)
		}
		if code == helloCode && !strings.Contains(printed, "hello.py: |\n        def main():") {
			t.Errorf("plain code is not readable:\n%s", printed)
		}
	}
}

func TestUpdateChangesOnlyWhatIsGiven(t *testing.T) {
	fn := newFunction("hello")
	fn.Spec.Handler, fn.Spec.Scaling = "keep.me", v1alpha1.Scaling{MinInstances: 2, MaxInstances: 9, SingleUse: true}
	f := newFixture(t, fn, newRoute("hello", v1alpha1.RouteSpec{Function: "hello", Prefix: "/a", KeepPrefix: true, Host: "example.com"}))
	const update = "fn update hello --code hello.py --min-instances 0 --single-use=false --route /b"
	f.run(0, update).prints("function.simmer.dev/hello updated", "route.simmer.dev/hello updated")
	f.run(0, update).prints("function.simmer.dev/hello unchanged", "route.simmer.dev/hello unchanged")

	want := fn.Spec
	want.Source.Files, want.Scaling = map[string]string{"hello.py": helloCode}, v1alpha1.Scaling{MaxInstances: 9}
	if diff := cmp.Diff(want, stored[v1alpha1.Function](f, "hello").Spec); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(v1alpha1.RouteSpec{Function: "hello", Path: "/b", Host: "example.com"}, stored[v1alpha1.Route](f, "hello").Spec); diff != "" {
		t.Error(diff)
	}
}

func TestUpdateKeepsAConcurrentChange(t *testing.T) {
	f := newFixture(t, newFunction("hello"))
	f.admit = func(client.Object, bool) error {
		if fn := stored[v1alpha1.Function](f, "hello"); fn.Spec.Handler == "" {
			fn.Spec.Handler, fn.Spec.Source.Files = "theirs", map[string]string{"theirs.py": "x"}
			return f.store.Update(t.Context(), fn)
		}
		return nil
	}
	f.run(0, "fn update hello --code hello.py")
	if spec := stored[v1alpha1.Function](f, "hello").Spec; spec.Handler != "theirs" || len(spec.Source.Files) != 1 {
		t.Errorf("got %+v, want their handler and only our file", spec)
	}
}

func TestUpdateLeavesAnotherFunctionsRouteAlone(t *testing.T) {
	f := newFixture(t, newFunction("hello"), newRoute("hello", v1alpha1.RouteSpec{Function: "other", Path: "/"}))
	f.run(exitFailure, "fn update hello --handler new --route /b").says(`another function, "other"`, "Nothing was changed")
	if stored[v1alpha1.Function](f, "hello").Spec.Handler != "" {
		t.Error("the function was changed")
	}
}

func TestUpdateIsNotFooledByTheOldGenerationsStatus(t *testing.T) {
	fn := newFunction("hello")
	setReady(fn, api.ReasonReady, "")
	f := newFixture(t, fn)
	f.report = func(client.Object) {}
	f.run(exitTimeout, "fn update hello --code hello.py --wait-timeout 50ms").says("Simmer has not reported", "was saved")
}

func TestFailedUpdateSaysThatTheOldRevisionServes(t *testing.T) {
	fn := newFunction("hello")
	fn.Status.Revision, fn.Status.LatestRevision = "aaa", "bbb"
	f := newFixture(t, fn)
	reporting[*v1alpha1.Function](f, "hello.py:2: invalid syntax", api.ReasonSyntaxError)
	f.run(exitNotReady, "fn update hello --code hello.py").
		says("SyntaxError: hello.py:2", "old revision aaa still serves", "rollback hello --to aaa")
}

func TestDeleteTakesOnlyTheFunctionsOwnRoute(t *testing.T) {
	f := newFixture(t)
	f.run(0, createHello)
	f.run(0, "route create extra --function hello --path /extra")
	f.run(exitFailure, "fn delete missing hello").
		prints("function.simmer.dev/hello deleted", "route.simmer.dev/hello deleted").says(`has no function "missing"`, "route extra still leads")
	f.run(0, "route list -o name").prints("route.simmer.dev/extra")
	f.run(0, "route delete extra missing --ignore-not-found").prints("route.simmer.dev/extra deleted")
}

func TestDeleteKeepsARouteThatNowLeadsElsewhere(t *testing.T) {
	for _, spec := range []v1alpha1.RouteSpec{
		{Path: "/hello", Function: "next"},
		{Path: "/hello", Targets: []v1alpha1.RouteTarget{{Function: "hello", Weight: 1}, {Function: "next", Weight: 9}}},
	} {
		f := newFixture(t)
		f.run(0, createHello)
		route := stored[v1alpha1.Route](f, "hello")
		route.Spec = spec
		f.must(f.store.Update(t.Context(), route))
		f.run(0, "fn delete hello").prints("function.simmer.dev/hello deleted").says("route hello is kept")
		if route := stored[v1alpha1.Route](f, "hello"); route == nil || len(route.OwnerReferences) > 0 {
			t.Errorf("got %+v, want a route that the garbage collector leaves alone", route)
		}
	}
}

func TestDeleteTakesARouteThatPoolctlHasMarkedOrThatWasRestored(t *testing.T) {
	fn, route := newFunction("hello"), newRoute("hello", v1alpha1.RouteSpec{Function: "hello", Path: "/"})
	routeowner.Set(route, fn.UID)
	restored := route.DeepCopy()
	restored.UID = "new"
	for _, route := range []*v1alpha1.Route{route, restored} {
		newFixture(t, fn.DeepCopy(), route).run(0, "fn delete hello").prints("function.simmer.dev/hello deleted", "route.simmer.dev/hello deleted")
	}
}

func TestRouteToAMissingFunctionIsCreatedAndReported(t *testing.T) {
	f := newFixture(t)
	reporting[*v1alpha1.Route](f, "no function hello", api.ReasonFunctionNotFound)
	f.run(exitNotReady, "route create r --function hello --prefix /a/ --method put").says("FunctionNotFound", "route was created")
	f.run(0, "route list").prints("NAME METHODS HOST PATH FUNCTION GUARDS READY REASON AGE", "r PUT * /a/* hello - Unknown - -")
}

func TestListKeepsEachFunctionOnOneLine(t *testing.T) {
	broken, elsewhere := newFunction("broken"), newFunction("elsewhere")
	elsewhere.Namespace = "other"
	setReady(broken, api.ReasonSyntaxError, "line 1\n\tline \x1b2")
	f := newFixture(t, broken, elsewhere)
	f.run(0, "fn ls").prints("NAME ENVIRONMENT READY REASON INSTANCES REVISION AGE", "broken python False SyntaxError 0 - -")
	f.run(0, "fn list -A -o wide").prints(
		"NAMESPACE NAME ENVIRONMENT READY REASON INSTANCES REVISION AGE HANDLER SOURCE MESSAGE",
		"other elsewhere python Unknown - 0 - - - inline -",
		"team broken python False SyntaxError 0 - - - inline line 1 line ␛2")
	f.run(0, "fn list -n none -o yaml").prints("apiVersion: v1", "items: []", "kind: List")
}

// withHistory gives a function the revisions aaa, bbb and ccc, each with its
// name for a handler. The last is the current spec, and bbb serves.
func withHistory(t *testing.T) *fixture {
	fn := newFunction("hello")
	fn.Spec.Handler, fn.Spec.Scaling.MinInstances = "ccc", 4
	fn.Status.Revision, fn.Status.LatestRevision = "bbb", "ccc"
	f := newFixture(t, fn)
	for id, number := range map[string]int64{"aaa": 2, "bbb": 9, "ccc": 10, "namesake": 11} {
		owner := fn
		if id == "namesake" {
			owner = newFunction("hello")
		}
		spec := newFunction("hello").Spec
		spec.Handler = id
		data, err := json.Marshal(spec)
		f.must(err)
		r := &appsv1.ControllerRevision{ObjectMeta: named("hello-" + id), Revision: number, Data: runtime.RawExtension{Raw: data}}
		r.Labels = map[string]string{api.LabelFunction: "hello", api.LabelRevision: id}
		r.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind("Function"))}
		if id != "aaa" { // poolctl has yet to replace that one's reference.
			r.OwnerReferences, r.Annotations = nil, map[string]string{api.AnnotationFunctionUID: string(owner.UID)}
		}
		f.must(f.store.Create(t.Context(), r))
	}
	return f
}

func TestHistoryMarksTheServingAndLatestRevisions(t *testing.T) {
	withHistory(t).run(0, "fn history hello").
		prints("NUMBER REVISION STATE ENVIRONMENT AGE", "2 aaa - python -", "9 bbb serving python -", "10 ccc latest python -")
}

func TestRollbackRestoresARevisionAndKeepsTheScaling(t *testing.T) {
	for flags, want := range map[string]string{"": "bbb", "--to 2": "aaa", "--to aaa": "aaa"} {
		f := withHistory(t)
		f.run(0, "fn rollback hello "+flags).prints("function.simmer.dev/hello rolled back to revision " + want)
		if spec := stored[v1alpha1.Function](f, "hello").Spec; spec.Handler != want || spec.Scaling.MinInstances != 4 {
			t.Errorf("%q: got %+v, want the handler %s and 4 instances", flags, spec, want)
		}
	}
}

func TestRollbackUndoesAChangeThatHistoryHasNotSeen(t *testing.T) {
	f := withHistory(t)
	f.run(0, "fn update hello --handler ddd --wait=false")
	f.run(0, "fn rollback hello").prints("function.simmer.dev/hello rolled back to revision ccc")
}

func TestRollbackToNowhereIsRefused(t *testing.T) {
	withHistory(t).run(exitFailure, "fn rollback hello --to namesake").says(`no revision "namesake"`, "function history hello")
	newFixture(t, newFunction("hello")).run(exitFailure, "fn rollback hello").says("no earlier revision")
}

func TestCreateWarnsOfAPoolForAnotherLanguage(t *testing.T) {
	f := newFixture(t)
	for _, runtime := range []string{"node", "python", "exec"} {
		f.run(0, "env create --image i --wait=false --runtime", runtime, runtime)
		got := f.run(0, "fn create --code hello.py --env", runtime, runtime).stderr
		if strings.Contains(got, "hello.py looks like code for the python runtime") != (runtime == "node") {
			t.Errorf("Python on the %s runtime got %q", runtime, got)
		}
	}
}
