package function_test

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
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
	"simmer.dev/simmer/internal/spec/routeowner"
)

func TestCreateSetsEveryFieldAndOwnsItsRoute(t *testing.T) {
	f := commandtest.New(t)
	f.Run(0, `fn create hello --env python --code hello.py --handler hello.main --timeout 5s --load-timeout 6s --idle-timeout 7s
		--concurrency 1 --connections 50 --min-instances 2 --max-instances 3 --single-use
		--prefix /a --keep-prefix --host example.com --method get,POST --method GET`).
		Prints("function.simmer.dev/hello created", "route.simmer.dev/hello created")

	fn, route := commandtest.Stored[v1alpha1.Function](f, "hello"), commandtest.Stored[v1alpha1.Route](f, "hello")
	seconds := func(n int) *metav1.Duration { return &metav1.Duration{Duration: time.Duration(n) * time.Second} }
	if diff := cmp.Diff(v1alpha1.FunctionSpec{
		Environment: "python", Source: v1alpha1.Source{Files: map[string]string{"hello.py": commandtest.HelloCode}},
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
	f := commandtest.New(t)
	functionReads := commandtest.Reporting[*v1alpha1.Function](f, "starting", api.ReasonPoolNotReady, api.ReasonLoading, api.ReasonReady)
	routeReads := commandtest.Reporting[*v1alpha1.Route](f, "", api.ReasonFunctionNotFound, api.ReasonReady)
	f.Run(0, commandtest.CreateHello).Says("Waiting for function hello: PoolNotReady: starting")
	if *functionReads != 3 || *routeReads != 2 {
		t.Errorf("returned after %d looks at the function and %d at the route, want 3 and 2", *functionReads, *routeReads)
	}
}

func TestCreateWaitsForAJobThatHasNoRoomYet(t *testing.T) {
	f := commandtest.New(t)
	reads := 0
	f.Report = func(obj client.Object) {
		commandtest.SetReady(obj, api.ReasonReady, "")
		if fn, ok := obj.(*v1alpha1.Function); ok && reads < 3 {
			reads++
			commandtest.SetReady(fn, api.ReasonUnschedulable, "Insufficient ephemeral-storage")
			fn.Status.Source = &v1alpha1.SourceStatus{Reason: string(api.ReasonUnschedulable)}
		}
	}
	f.Run(0, commandtest.CreateHello).Says("Waiting for function hello: Unschedulable")
}

func TestLazyFunctionSaysThatItsCodeHasNotLoaded(t *testing.T) {
	f := commandtest.New(t)
	for _, step := range []struct {
		line, loaded, latest string
		says                 bool
	}{
		{commandtest.CreateHello + " --lazy --dry-run=server", "", "", false},
		{"fn create hasty --env python --code hello.py --lazy --wait=false", "", "", true},
		{commandtest.CreateHello + " --lazy", "", "r1", true},
		{"fn update hello --max-instances 2", "r1", "r1", false},
		{"fn update hello --handler other", "r1", "r2", true},
		{"fn update hello --lazy=false --wait=false", "r1", "r2", false},
	} {
		f.Report = func(obj client.Object) {
			commandtest.SetReady(obj, api.ReasonReady, "")
			if fn, ok := obj.(*v1alpha1.Function); ok {
				fn.Status.LastLoadedRevision, fn.Status.LatestRevision = step.loaded, step.latest
			}
		}
		if got := f.Run(0, step.line).Stderr; strings.Contains(got, "has not been loaded yet") != step.says {
			t.Errorf("%s: got %q on standard error", step.line, got)
		}
	}
}

func TestOpenPoolIsNamedAtDeployAndInDescribe(t *testing.T) {
	f := commandtest.New(t)
	f.Report = func(obj client.Object) {
		commandtest.SetReady(obj, api.ReasonReady, "")
		if fn, ok := obj.(*v1alpha1.Function); ok {
			fn.Status.Conditions = append(fn.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionIsolated, Status: metav1.ConditionFalse, Message: "exceeded quota"})
		}
	}
	f.Run(0, commandtest.CreateHello).Says("Warning: function hello is not isolated: exceeded quota")
	if got := f.Run(0, "function describe hello").Stdout; !strings.Contains(got, "no: exceeded quota") {
		t.Errorf("describe prints\n%s", got)
	}
}

func TestMomentaryFailureIsWaitedOut(t *testing.T) {
	f := commandtest.New(t)
	f.Prepare = func(a *cli.App) { a.StatusLag = time.Hour }
	commandtest.Reporting[*v1alpha1.Function](f, "", api.ReasonEnvironmentNotFound, api.ReasonReady)
	if got := f.Run(0, commandtest.CreateHello).Stderr; got != "" {
		t.Errorf("got %q on standard error", got)
	}
}

func TestUnknownEnvironmentListsThoseThatExist(t *testing.T) {
	f := commandtest.New(t)
	commandtest.Reporting[*v1alpha1.Function](f, "no such pool \x1b[2J", api.ReasonEnvironmentNotFound)
	f.Run(clierr.ExitNotReady, "fn create first --env python --code hello.py").Says("has no environments")
	f.Run(0, "env create node --image node --wait=false")
	f.Run(0, "env create py --image python --wait=false")
	f.Run(clierr.ExitNotReady, commandtest.CreateHello).Says(
		"EnvironmentNotFound: no such pool ␛[2J", "Environments in namespace team: node, py.", "function and its route were created")
}

func TestConflictingRouteFailsTheCommandThatSavedIt(t *testing.T) {
	f := commandtest.New(t)
	commandtest.Reporting[*v1alpha1.Route](f, "taken by team/other", api.ReasonRouteConflict)
	f.Run(clierr.ExitNotReady, commandtest.CreateHello).Says("route hello is not ready: RouteConflict: taken by team/other")
	f.Run(0, "fn update hello --handler other").Says("Warning: route hello is not ready")
}

func TestRefusedRouteLeavesNoFunction(t *testing.T) {
	for _, passesDryRun := range []bool{false, true} {
		f := commandtest.New(t)
		wroteFunction := false
		f.Admit = func(obj client.Object, dryRun bool) error {
			if _, ok := obj.(*v1alpha1.Function); ok {
				wroteFunction = true
			} else if !dryRun || !passesDryRun {
				return errors.New("denied by policy")
			}
			return nil
		}
		f.Run(clierr.ExitFailure, commandtest.CreateHello).Prints().Says("denied by policy", "Nothing was created")
		if commandtest.Stored[v1alpha1.Function](f, "hello") != nil || wroteFunction != passesDryRun {
			t.Errorf("with a dry run that passes (%t), the function was written or left behind", passesDryRun)
		}
	}
}

func TestCreatingTwicePointsToUpdate(t *testing.T) {
	f := commandtest.New(t)
	f.Run(0, commandtest.CreateHello)
	f.Run(clierr.ExitFailure, commandtest.CreateHello+" -n team").Says("already exists", "'simmer function update hello -n team'")
}

func TestDryRunsSaveNothing(t *testing.T) {
	old := commandtest.NewFunction("old")
	f := commandtest.New(t, old)
	for _, mode := range []string{" --dry-run=client", " --dry-run=server"} {
		if got := f.Run(0, commandtest.CreateHello+mode+" -o json").Stdout; strings.Contains(got, "ownerReferences") || !strings.Contains(got, `"Route"`) {
			t.Errorf("want a route with no owner, got %s", got)
		}
		f.Run(0, "fn update old --handler new --route /old"+mode)
		f.Run(0, "fn delete old"+mode)
	}
	f.Run(0, "fn list -o name").Prints("function.simmer.dev/old")
	f.Run(0, "route list").Prints().Says("No routes in namespace team")
	if diff := cmp.Diff(old.Spec, commandtest.Stored[v1alpha1.Function](f, "old").Spec); diff != "" {
		t.Error(diff)
	}
}

func TestPrintedYAMLHoldsTheSourceExactly(t *testing.T) {
	f := commandtest.New(t)
	for _, code := range []string{commandtest.HelloCode, "\ufeffa\r\nb\r\n", "\n  a \n\tb\n\n", "\ta\n", "a\u0085b\u2028c\x7f\x1b😀\n", "no", "1e3", "---\n"} {
		f.Write("hello.py", code)
		printed := f.Run(0, "fn create hello --env python --code hello.py --dry-run -o yaml").Stdout
		var fn v1alpha1.Function
		f.Must(yaml.UnmarshalStrict([]byte(printed), &fn))
		if got := fn.Spec.Source.Files["hello.py"]; got != code {
			t.Errorf("%q came back as %q", code, got)
		}
		if code == commandtest.HelloCode && !strings.Contains(printed, "hello.py: |\n        def main():") {
			t.Errorf("plain code is not readable:\n%s", printed)
		}
	}
}

func TestUpdateChangesOnlyWhatIsGiven(t *testing.T) {
	fn := commandtest.NewFunction("hello")
	fn.Spec.Handler, fn.Spec.Scaling = "keep.me", v1alpha1.Scaling{MinInstances: 2, MaxInstances: 9, SingleUse: true}
	f := commandtest.New(t, fn, commandtest.NewRoute("hello", v1alpha1.RouteSpec{Function: "hello", Prefix: "/a", KeepPrefix: true, Host: "example.com"}))
	const update = "fn update hello --code hello.py --min-instances 0 --single-use=false --route /b"
	f.Run(0, update).Prints("function.simmer.dev/hello updated", "route.simmer.dev/hello updated")
	f.Run(0, update).Prints("function.simmer.dev/hello unchanged", "route.simmer.dev/hello unchanged")

	want := fn.Spec
	want.Source.Files, want.Scaling = map[string]string{"hello.py": commandtest.HelloCode}, v1alpha1.Scaling{MaxInstances: 9}
	if diff := cmp.Diff(want, commandtest.Stored[v1alpha1.Function](f, "hello").Spec); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(v1alpha1.RouteSpec{Function: "hello", Path: "/b", Host: "example.com"}, commandtest.Stored[v1alpha1.Route](f, "hello").Spec); diff != "" {
		t.Error(diff)
	}
}

func TestUpdateKeepsAConcurrentChange(t *testing.T) {
	f := commandtest.New(t, commandtest.NewFunction("hello"))
	f.Admit = func(client.Object, bool) error {
		if fn := commandtest.Stored[v1alpha1.Function](f, "hello"); fn.Spec.Handler == "" {
			fn.Spec.Handler, fn.Spec.Source.Files = "theirs", map[string]string{"theirs.py": "x"}
			return f.Store.Update(t.Context(), fn)
		}
		return nil
	}
	f.Run(0, "fn update hello --code hello.py")
	if spec := commandtest.Stored[v1alpha1.Function](f, "hello").Spec; spec.Handler != "theirs" || len(spec.Source.Files) != 1 {
		t.Errorf("got %+v, want their handler and only our file", spec)
	}
}

func TestUpdateLeavesAnotherFunctionsRouteAlone(t *testing.T) {
	f := commandtest.New(t, commandtest.NewFunction("hello"), commandtest.NewRoute("hello", v1alpha1.RouteSpec{Function: "other", Path: "/"}))
	f.Run(clierr.ExitFailure, "fn update hello --handler new --route /b").Says(`another function, "other"`, "Nothing was changed")
	if commandtest.Stored[v1alpha1.Function](f, "hello").Spec.Handler != "" {
		t.Error("the function was changed")
	}
}

func TestUpdateIsNotFooledByTheOldGenerationsStatus(t *testing.T) {
	fn := commandtest.NewFunction("hello")
	commandtest.SetReady(fn, api.ReasonReady, "")
	f := commandtest.New(t, fn)
	f.Report = func(client.Object) {}
	f.Run(clierr.ExitTimeout, "fn update hello --code hello.py --wait-timeout 50ms").Says("Simmer has not reported", "was saved")
}

func TestFailedUpdateSaysThatTheOldRevisionServes(t *testing.T) {
	fn := commandtest.NewFunction("hello")
	fn.Status.Revision, fn.Status.LatestRevision = "aaa", "bbb"
	f := commandtest.New(t, fn)
	commandtest.Reporting[*v1alpha1.Function](f, "hello.py:2: invalid syntax", api.ReasonSyntaxError)
	f.Run(clierr.ExitNotReady, "fn update hello --code hello.py").
		Says("SyntaxError: hello.py:2", "old revision aaa still serves", "rollback hello --to aaa")
}

func TestDeleteTakesOnlyTheFunctionsOwnRoute(t *testing.T) {
	f := commandtest.New(t)
	f.Run(0, commandtest.CreateHello)
	f.Run(0, "route create extra --function hello --path /extra")
	f.Run(clierr.ExitFailure, "fn delete missing hello").
		Prints("function.simmer.dev/hello deleted", "route.simmer.dev/hello deleted").Says(`has no function "missing"`, "route extra still leads")
	f.Run(0, "route list -o name").Prints("route.simmer.dev/extra")
	f.Run(0, "route delete extra missing --ignore-not-found").Prints("route.simmer.dev/extra deleted")
}

func TestDeleteKeepsARouteThatNowLeadsElsewhere(t *testing.T) {
	for _, spec := range []v1alpha1.RouteSpec{
		{Path: "/hello", Function: "next"},
		{Path: "/hello", Targets: []v1alpha1.RouteTarget{{Function: "hello", Weight: 1}, {Function: "next", Weight: 9}}},
	} {
		f := commandtest.New(t)
		f.Run(0, commandtest.CreateHello)
		route := commandtest.Stored[v1alpha1.Route](f, "hello")
		route.Spec = spec
		f.Must(f.Store.Update(t.Context(), route))
		f.Run(0, "fn delete hello").Prints("function.simmer.dev/hello deleted").Says("route hello is kept")
		if route := commandtest.Stored[v1alpha1.Route](f, "hello"); route == nil || len(route.OwnerReferences) > 0 {
			t.Errorf("got %+v, want a route that the garbage collector leaves alone", route)
		}
	}
}

func TestDeleteTakesARouteThatPoolctlHasMarkedOrThatWasRestored(t *testing.T) {
	fn, route := commandtest.NewFunction("hello"), commandtest.NewRoute("hello", v1alpha1.RouteSpec{Function: "hello", Path: "/"})
	routeowner.Set(route, fn.UID)
	restored := route.DeepCopy()
	restored.UID = "new"
	for _, route := range []*v1alpha1.Route{route, restored} {
		commandtest.New(t, fn.DeepCopy(), route).Run(0, "fn delete hello").Prints("function.simmer.dev/hello deleted", "route.simmer.dev/hello deleted")
	}
}

func TestRouteToAMissingFunctionIsCreatedAndReported(t *testing.T) {
	f := commandtest.New(t)
	commandtest.Reporting[*v1alpha1.Route](f, "no function hello", api.ReasonFunctionNotFound)
	f.Run(clierr.ExitNotReady, "route create r --function hello --prefix /a/ --method put").Says("FunctionNotFound", "route was created")
	f.Run(0, "route list").Prints("NAME METHODS HOST PATH FUNCTION GUARDS READY REASON AGE", "r PUT * /a/* hello - Unknown - -")
}

func TestListKeepsEachFunctionOnOneLine(t *testing.T) {
	broken, elsewhere := commandtest.NewFunction("broken"), commandtest.NewFunction("elsewhere")
	elsewhere.Namespace = "other"
	commandtest.SetReady(broken, api.ReasonSyntaxError, "line 1\n\tline \x1b2")
	f := commandtest.New(t, broken, elsewhere)
	f.Run(0, "fn ls").Prints("NAME ENVIRONMENT READY REASON INSTANCES REVISION AGE", "broken python False SyntaxError 0 - -")
	f.Run(0, "fn list -A -o wide").Prints(
		"NAMESPACE NAME ENVIRONMENT READY REASON INSTANCES REVISION AGE HANDLER SOURCE MESSAGE",
		"other elsewhere python Unknown - 0 - - - inline -",
		"team broken python False SyntaxError 0 - - - inline line 1 line ␛2")
	f.Run(0, "fn list -n none -o yaml").Prints("apiVersion: v1", "items: []", "kind: List")
}

// withHistory gives a function the revisions aaa, bbb and ccc, each with its
// name for a handler. The last is the current spec, and bbb serves.
func withHistory(t *testing.T) *commandtest.Fixture {
	fn := commandtest.NewFunction("hello")
	fn.Spec.Handler, fn.Spec.Scaling.MinInstances = "ccc", 4
	fn.Status.Revision, fn.Status.LatestRevision = "bbb", "ccc"
	f := commandtest.New(t, fn)
	for id, number := range map[string]int64{"aaa": 2, "bbb": 9, "ccc": 10, "namesake": 11} {
		owner := fn
		if id == "namesake" {
			owner = commandtest.NewFunction("hello")
		}
		spec := commandtest.NewFunction("hello").Spec
		spec.Handler = id
		data, err := json.Marshal(spec)
		f.Must(err)
		r := &appsv1.ControllerRevision{ObjectMeta: commandtest.Named("hello-" + id), Revision: number, Data: runtime.RawExtension{Raw: data}}
		r.Labels = map[string]string{api.LabelFunction: "hello", api.LabelRevision: id}
		r.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind("Function"))}
		if id != "aaa" { // poolctl has yet to replace that one's reference.
			r.OwnerReferences, r.Annotations = nil, map[string]string{api.AnnotationFunctionUID: string(owner.UID)}
		}
		f.Must(f.Store.Create(t.Context(), r))
	}
	return f
}

func TestHistoryMarksTheServingAndLatestRevisions(t *testing.T) {
	withHistory(t).Run(0, "fn history hello").
		Prints("NUMBER REVISION STATE ENVIRONMENT AGE", "2 aaa - python -", "9 bbb serving python -", "10 ccc latest python -")
}

func TestRollbackRestoresARevisionAndKeepsTheScaling(t *testing.T) {
	for flags, want := range map[string]string{"": "bbb", "--to 2": "aaa", "--to aaa": "aaa"} {
		f := withHistory(t)
		f.Run(0, "fn rollback hello "+flags).Prints("function.simmer.dev/hello rolled back to revision " + want)
		if spec := commandtest.Stored[v1alpha1.Function](f, "hello").Spec; spec.Handler != want || spec.Scaling.MinInstances != 4 {
			t.Errorf("%q: got %+v, want the handler %s and 4 instances", flags, spec, want)
		}
	}
}

func TestRollbackUndoesAChangeThatHistoryHasNotSeen(t *testing.T) {
	f := withHistory(t)
	f.Run(0, "fn update hello --handler ddd --wait=false")
	f.Run(0, "fn rollback hello").Prints("function.simmer.dev/hello rolled back to revision ccc")
}

func TestRollbackToNowhereIsRefused(t *testing.T) {
	withHistory(t).Run(clierr.ExitFailure, "fn rollback hello --to namesake").Says(`no revision "namesake"`, "function history hello")
	commandtest.New(t, commandtest.NewFunction("hello")).Run(clierr.ExitFailure, "fn rollback hello").Says("no earlier revision")
}

func TestCreateWarnsOfAPoolForAnotherLanguage(t *testing.T) {
	f := commandtest.New(t)
	for _, runtime := range []string{"node", "python", "exec"} {
		f.Run(0, "env create --image i --wait=false --runtime", runtime, runtime)
		got := f.Run(0, "fn create --code hello.py --env", runtime, runtime).Stderr
		if strings.Contains(got, "hello.py looks like code for the python runtime") != (runtime == "node") {
			t.Errorf("Python on the %s runtime got %q", runtime, got)
		}
	}
}
