package server

import (
	"errors"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/store/internal/references"
)

func TestStoreForNamedNamespacesNeitherTakesNorDeletesWhatOthersHave(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	f.names = references.NewCluster(f.cluster, "blog", "shop")
	for _, namespace := range []string{"blog", "shop", "dropped"} {
		f.declare(namespace, "cart", "named", len("named"))
		must(f.store.Add(f.Context(), namespace, strings.NewReader("named"), nil))
		must(f.store.Add(f.Context(), namespace, strings.NewReader("stray"), nil))
	}

	for range 2 { // One marks, and the next deletes.
		f.collect(0)
	}
	for _, namespace := range []string{"blog", "shop", "dropped"} {
		if named, stray := f.holds(namespace, "named"), f.holds(namespace, "stray"); !named || stray != (namespace == "dropped") {
			t.Errorf("%s holds the named blob: %t, and the stray one: %t", namespace, named, stray)
		}
	}
	_, err := f.names.Upload(f.Context(), "dropped", "cart", digestOf("named"))
	if refusal, ok := errors.AsType[*blobs.RefusalError](err); !ok || !strings.Contains(refusal.Message, "watchNamespaces") {
		t.Errorf("got the error %v for an upload, want a refusal that names the chart value", err)
	}
}
