package server

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/store/internal/bucket"
)

const day = 24 * time.Hour

// unnamedFor puts an upload on the volume, with the mark of a collection that long ago.
func (f *fixture) unnamedFor(age time.Duration, namespace, data string) {
	must(f.store.Add(f.Context(), namespace, strings.NewReader(data), nil))
	mark := "unused/" + namespace + "/" + strings.TrimPrefix(digestOf(data), blobs.DigestPrefix)
	check(f.store.Bucket.Write(f.Context(), mark, strings.NewReader("")))
	check(os.Chtimes(filepath.Join(strings.TrimPrefix(f.location, "file://"), mark), time.Time{}, time.Now().Add(-age)))
}

// wantDeleted checks that the log names exactly these blobs, in order, and that they are gone.
func (f *fixture) wantDeleted(cause string, deleted ...string) {
	f.Helper()
	if len(f.logged) != len(deleted) {
		f.Fatalf("%d deletions are logged, want %d", len(f.logged), len(deleted))
	}
	for _, data := range deleted {
		if line := <-f.logged; !strings.Contains(line, digestOf(data)) || !strings.Contains(line, cause) || f.holds("shop", data) {
			f.Errorf("the log has %s, want %.10q deleted since %q", line, data, cause)
		}
	}
}

func TestUnnamedBlobsAreKeptForTheRetention(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	collector := f.collector(time.Hour)
	collector.Retention = 30 * day
	f.add("build")
	f.add("fresh build")
	f.unnamedFor(31*day, "shop", "expired")
	f.unnamedFor(29*day, "shop", "upload")
	f.unnamedFor(2*time.Hour, "shop", "build")
	must(collector.Collect(t.Context()))
	f.wantDeleted("store.retention", "expired")

	f.space.Free = f.space.Total / 10
	must(collector.Collect(t.Context()))
	f.wantDeleted("nearly full", "build")
	if !f.holds("shop", "upload") || !f.holds("shop", "fresh build") {
		t.Error("a full volume cost an upload, or a build within its grace period")
	}
}

func TestNamespaceThatNeedsRoomLosesItsOldestUnnamed(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	const mib = 1 << 20
	f.own.NamespaceQuota = 5 * mib
	sized := func(letter string, mibs int) string { return strings.Repeat(letter, mibs*mib) }
	f.unnamedFor(9*day, "rival", sized("r", 1))
	f.unnamedFor(8*day, "shop", sized("a", 1))
	f.declare("shop", "restored", sized("a", 1), mib)
	f.unnamedFor(2*day, "shop", sized("b", 1))
	f.unnamedFor(3*day, "shop", sized("c", 1))
	f.unnamedFor(time.Minute, "shop", sized("d", 1))
	must(f.store.Add(t.Context(), "shop", strings.NewReader(sized("e", 1)), nil))

	f.declare("shop", "large", sized("f", 3), 3*mib)
	f.answers(http.MethodPost, uploadPath("shop", "large", sized("f", 3)), nil, http.StatusInsufficientStorage, "quota of 5MiB")
	f.wantDeleted("")

	f.declare("shop", "small", sized("g", 1), mib)
	f.answers(http.MethodPut, uploadPath("shop", "small", sized("g", 1)), strings.NewReader(sized("g", 1)), http.StatusNoContent, "")
	f.wantDeleted("needs the room", sized("c", 1))
	f.answers(http.MethodPut, uploadPath("shop", "restored", sized("a", 1)), strings.NewReader(sized("a", 1)), http.StatusNoContent, "")
	f.wantDeleted("")

	// A Job sends its result from a file.
	name := filepath.Join(t.TempDir(), "result")
	check(os.WriteFile(name, []byte(sized("h", 1)), 0o600))
	result := must(os.Open(name))
	defer result.Close()
	must(f.put("build", result, 0))
	f.wantDeleted("needs the room", sized("b", 1))
}

func TestSmallBlobsUseUpTheQuota(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	f.own.NamespaceQuota = 1 << 20
	for i := range 8 { // Each is a blob and a key.
		f.add(fmt.Sprint(i))
	}
	if _, err := f.put("ninth", strings.NewReader("9"), 0); !errors.Is(err, blobs.ErrTooLarge) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestNamespaceLeavesOthersRoomOnTheVolume(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	must(f.store.Add(t.Context(), "shop", strings.NewReader(strings.Repeat("x", 8<<20)), nil))
	*f.space = bucket.Space{Total: 26 << 20, Free: 18 << 20} // Of which 16 MiB are spare.
	for namespace, status := range map[string]int{"shop": http.StatusInsufficientStorage, "rival": http.StatusAccepted} {
		f.declare(namespace, "more", "", 1<<20)
		f.answers(http.MethodPost, uploadPath(namespace, "more", ""), nil, status, "")
	}
}
