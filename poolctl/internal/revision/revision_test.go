package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
)

// version returns a function whose handler is n.
func version(n int) *v1alpha1.Function {
	minute := &metav1.Duration{Duration: time.Minute}
	return &v1alpha1.Function{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hello", UID: "uid"},
		Spec: v1alpha1.FunctionSpec{
			Environment: "python", Handler: strconv.Itoa(n), Timeout: minute, LoadTimeout: minute,
			Source:  v1alpha1.Source{Files: map[string]string{"a.py": "1 < 2", "b.py": "é"}},
			Scaling: v1alpha1.Scaling{Concurrency: new(int32(10000)), MaxInstances: 32, IdleTimeout: minute},
		},
	}
}

func cluster(objects ...client.Object) client.Client {
	kinds := runtime.NewScheme()
	utilruntime.Must(errors.Join(appsv1.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	return fake.NewClientBuilder().WithScheme(kinds).WithObjects(objects...).
		WithIndex(&appsv1.ControllerRevision{}, ByFunction, FunctionName).
		WithInterceptorFuncs(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			if object.GetUID() == "" {
				object.SetUID(uuid.NewUUID())
			}
			object.SetCreationTimestamp(metav1.Now())
			return c.Create(ctx, object)
		}}).Build()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func historyIn(c client.Client) *History { return &History{Client: c, Code: NewCodeCache(c)} }

func store(t *testing.T, c client.Client, latest, good int) {
	t.Helper()
	if err := historyIn(c).Store(t.Context(), version(latest), core.Status{Latest: Of(version(latest)), Good: Of(version(good))}); err != nil {
		t.Fatal(err)
	}
}

func expectHistory(t *testing.T, c client.Client, want ...int) {
	t.Helper()
	var list appsv1.ControllerRevisionList
	if err := c.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(list.Items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	var got []int
	for i, stored := range list.Items {
		var spec v1alpha1.FunctionSpec
		if err := json.Unmarshal(stored.Data.Raw, &spec); err != nil {
			t.Fatal(err)
		}
		if i > 0 && stored.Revision == list.Items[i-1].Revision {
			t.Errorf("two revisions have the number %d", stored.Revision)
		}
		n, _ := strconv.Atoi(spec.Handler)
		got = append(got, n)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the history is %v, want %v", got, want)
	}
}

func TestNameChangesOnlyWithWhatAPodLoads(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*v1alpha1.Function)
		same   bool
	}{
		"limits": {func(f *v1alpha1.Function) {
			f.Spec.Scaling.MinInstances, f.Spec.Scaling.MaxInstances, f.Spec.Scaling.IdleTimeout = 1, 2, &metav1.Duration{}
		}, true},
		"source":      {func(f *v1alpha1.Function) { f.Spec.Source.Files["a.py"] = "" }, false},
		"environment": {func(f *v1alpha1.Function) { f.Spec.Environment = "node" }, false},
		"concurrency": {func(f *v1alpha1.Function) { f.Spec.Scaling.Concurrency = nil }, false},
		"namesake":    {func(f *v1alpha1.Function) { f.UID = "other" }, false},
	} {
		changed := version(1)
		test.change(changed)
		if same := Of(changed).Name == Of(version(1)).Name; same != test.same {
			t.Errorf("%s: same name = %t, want %t", name, same, test.same)
		}
	}
}

func TestRollbackMovesARevisionToTheEnd(t *testing.T) {
	c := cluster()
	for _, n := range []int{1, 2, 3, 3, 1, 1} {
		store(t, c, n, n)
	}
	expectHistory(t, c, 2, 3, 1)
}

func TestHistoryIsLimitedButKeepsWhatServes(t *testing.T) {
	c := cluster()
	for n := 1; n <= 13; n++ {
		store(t, c, n, 1)
	}
	expectHistory(t, c, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)
	store(t, c, 13, 13)
	expectHistory(t, c, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)
}

func TestNumberTakenTwiceFromAStaleCacheIsRepaired(t *testing.T) {
	for _, order := range [][]int{{1, 2}, {2, 1}} {
		c := cluster(object(version(1), Of(version(1)), 1), object(version(2), Of(version(2)), 1))
		store(t, c, order[1], order[0])
		expectHistory(t, c, order...)
	}
}

func TestStoredDataIsUnchangedByAPatchThatDecodesIt(t *testing.T) {
	data := object(version(1), Of(version(1)), 1).Data.Raw
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(fields); err != nil || string(again) != string(data) {
		t.Errorf("%s becomes %s (%v)", data, again, err)
	}
}

func TestLoadReturnsWhatWasStored(t *testing.T) {
	c, want := cluster(), Of(version(1))
	store(t, c, 2, 1)
	if diff := gocmp.Diff(&want, Load(t.Context(), c, version(2), want.Name)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPreparedRevisionIsNamedAfterItsArtifactAndStoredWithIt(t *testing.T) {
	function := version(1)
	function.Spec.Source = v1alpha1.Source{Git: &v1alpha1.GitSource{URL: "https://example.com/a.git"}}
	built := func(digest, message string) core.Revision {
		return Prepared(function, &v1alpha1.SourceStatus{Resolved: "commit", Message: message, Artifact: &v1alpha1.Blob{Digest: digest}})
	}
	want := built("a", "")
	function.Spec.Source.Git.PollInterval = &metav1.Duration{Duration: time.Second}
	if built("a", "the last poll failed").Name != want.Name || built("b", "").Name == want.Name || function.Spec.Source.Git.PollInterval == nil {
		t.Error("want a new name for a new artifact alone, and the Function left as it was")
	}

	c := cluster()
	for _, latest := range []core.Revision{{Spec: want.Spec}, want} {
		if err := historyIn(c).Store(t.Context(), function, core.Status{Latest: latest}); err != nil {
			t.Fatal(err)
		}
	}
	expectHistory(t, c, 1)
	if diff := gocmp.Diff(&want, Load(t.Context(), c, function, want.Name)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLoadRefusesWhatNoFunctionCouldHold(t *testing.T) {
	noCalls, noTimeout := version(1), version(1)
	noCalls.Spec.Scaling.Concurrency, noTimeout.Spec.Timeout = new(int32(0)), nil
	for name, stored := range map[string]core.Revision{
		"zero concurrency": Of(noCalls),
		"no timeout":       Of(noTimeout),
		"another's name":   {Name: Of(version(1)).Name, Spec: Of(version(2)).Spec},
	} {
		if got := Load(t.Context(), cluster(object(version(1), stored, 1)), version(1), stored.Name); got != nil {
			t.Errorf("%s: loaded %+v", name, got.Spec)
		}
	}
}
