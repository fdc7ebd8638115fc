package revision

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/poolctl/internal/core"
)

type countingReader struct {
	client.Reader
	reads int
}

func (r *countingReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	r.reads++
	return r.Reader.Get(ctx, key, object)
}

// large returns version(n) with 500 KiB of code, as kubectl apply would leave it.
func large(n int) *v1alpha1.Function {
	function := version(n)
	code := strconv.Itoa(n) + strings.Repeat("x", 500<<10)
	function.Spec.Source.Files = map[string]string{"main.py": code}
	function.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: code}
	return function
}

func cached(code *CodeCache, function *v1alpha1.Function) *v1alpha1.Function {
	function = function.DeepCopy()
	code.TrimFunction(function)
	return function
}

func TestNamesAreThoseOfTheFirstReleaseWithOrWithoutTheCode(t *testing.T) {
	built := &v1alpha1.SourceStatus{Artifact: &v1alpha1.Blob{Digest: "sha256:a", Size: 1}}
	for _, function := range []*v1alpha1.Function{version(1), cached(NewCodeCache(nil), version(1))} {
		if inline, prepared := Of(function).Name, Prepared(function, built).Name; inline != "192db097d4" || prepared != "c938dbdd45" {
			t.Errorf("the names are %s and %s, want 192db097d4 and c938dbdd45", inline, prepared)
		}
	}
}

func TestCachedObjectsAreSmallAndStillAnswerForTheirCode(t *testing.T) {
	code, whole := NewCodeCache(nil), large(1)
	function, stored := cached(code, whole), object(whole, Of(whole), 1)
	TrimRevision(stored)
	if size := len(encode(function)) + len(encode(stored)); size > 2<<10 {
		t.Errorf("a Function and its revision take %d bytes in the cache", size)
	}
	if diff := cmp.Diff(new(Of(function)), Load(t.Context(), cluster(stored), cached(code, large(2)), Of(whole).Name)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	small := &v1alpha1.Policy{}
	small.Spec.Limits.SourceSize, small.Spec.Sources.Kinds = new(resource.MustParse("1Ki")), []v1alpha1.SourceKind{"git"}
	rules, packed := policy.For([]*v1alpha1.Policy{small}, "team", nil), version(1)
	packed.Spec.Source = v1alpha1.Source{Archive: make([]byte, 2000)}
	for _, whole := range []*v1alpha1.Function{whole, packed} {
		if got, want := rules.Check(Padded(cached(code, whole))), rules.Check(whole); len(want) != 2 || !cmp.Equal(got, want) {
			t.Errorf("a Policy finds %v, want %v", got, want)
		}
	}

	whole.Spec.Source.Files["requirements.txt"] = "flask"
	if NeedsBuilder(function) || !NeedsBuilder(cached(code, whole)) {
		t.Error("want the builder for the function with requirements, and for it alone")
	}
}

func TestOneNamespacesCodeNeverPushesOutAnothersAndIsReadAgain(t *testing.T) {
	live := &countingReader{Reader: cluster(large(0), object(large(1), Of(large(1)), 1))}
	code, quiet := NewCodeCache(live), version(1)
	quiet.Namespace = "quiet"
	expect := func(function *v1alpha1.Function, r core.Revision, reads int) {
		t.Helper()
		live.reads = 0
		got, err := code.Source(t.Context(), client.ObjectKeyFromObject(function), r)
		if err != nil || !cmp.Equal(got, function.Spec.Source) || live.reads != reads {
			t.Errorf("got %d bytes and %v after %d reads, want the code of version %s after %d", sizeOf(&got), err, live.reads, function.Spec.Handler, reads)
		}
	}
	small, latest, older, gone := Of(cached(code, quiet)), Of(cached(code, large(0))), Of(cached(code, large(1))), Of(cached(code, large(2)))
	flood := large(3).Spec.Source
	for n := range 420 {
		code.put(client.ObjectKey{Namespace: "team", Name: "flood"}, strconv.Itoa(n), flood)
	}
	if code.bytes > maxCodeBytes || code.partitions["team"].byRevision.Len() != 130 {
		t.Errorf("the cache has %d bytes, in %d revisions; want 130, which fill it", code.bytes, code.partitions["team"].byRevision.Len())
	}
	expect(quiet, small, 0)
	expect(large(0), latest, 1)
	expect(large(0), latest, 0)
	expect(large(1), older, 2)
	if _, err := code.Source(t.Context(), client.ObjectKeyFromObject(large(2)), gone); err == nil {
		t.Error("got code for a revision that is stored nowhere")
	}
}

func TestFunctionWithNoSourceNeedsNoBuilderAndNoRead(t *testing.T) {
	function := version(1)
	function.Spec.Source, function.Spec.Command = v1alpha1.Source{}, []string{"puma"}
	code := NewCodeCache(nil) // A read would panic.
	function = cached(code, function)
	source, err := code.Source(t.Context(), client.ObjectKeyFromObject(function), Of(function))
	if err != nil || !source.IsZero() || NeedsBuilder(function) {
		t.Errorf("got the source %+v, %v, and NeedsBuilder is %t", source, err, NeedsBuilder(function))
	}
}

func TestFunctionsWhoseRevisionsShareANameKeepTheirOwnCode(t *testing.T) {
	code, function := NewCodeCache(nil), version(1)
	code.put(client.ObjectKey{Namespace: function.Namespace, Name: "other"}, Of(function).Name, large(2).Spec.Source)
	got, err := code.Source(t.Context(), client.ObjectKeyFromObject(function), Of(cached(code, function)))
	if err != nil || !cmp.Equal(got, function.Spec.Source) {
		t.Errorf("got %d bytes and %v, want the function's own code", sizeOf(&got), err)
	}
}

func TestRevisionOfACachedFunctionIsStoredWithItsCode(t *testing.T) {
	c, function := cluster(version(1)), cached(NewCodeCache(nil), version(1))
	must(t, historyIn(c).Store(t.Context(), function, core.Status{Latest: Of(function)}))
	var stored appsv1.ControllerRevision
	must(t, c.Get(t.Context(), keyOf(function, Of(function).Name), &stored))
	if diff := cmp.Diff(new(Of(version(1))), decode(&stored, function.UID)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
