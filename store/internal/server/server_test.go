package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/testutil/certtest"
	"simmer.dev/simmer/internal/testutil/s3test"
	"simmer.dev/simmer/store/internal/content"
)

var promises = map[string]func(*fixture){
	"an acknowledged upload outlives its replica": keepsUploads,
	"only what is declared is accepted":           acceptsOnlyTheDeclared,
	"a ticket allows only what it names":          checksTickets,
	"the first content under a key stays":         keepsTheFirst,
	"limits are enforced":                         enforcesLimits,
	"only what nothing names is collected":        collectsTheUnnamed,
	"a blob that was just promised stays":         keepsWhatWasPromised,
	"a lookup and a collection agree":             racesACollector,
	"a flag holds others back until it ends":      respectsLocks,
}

func TestOnAVolume(t *testing.T) {
	for name, promise := range promises {
		t.Run(name, func(t *testing.T) { promise(newFixture(t, "file://"+t.TempDir())) })
	}
}

func TestOnS3(t *testing.T) {
	s3 := s3test.Start(t, "127.0.0.1")
	for name, promise := range promises {
		t.Run(name, func(t *testing.T) { promise(newFixture(t, s3.NewBucket())) })
	}
}

func keepsUploads(f *fixture) {
	code := strings.Repeat("several parts of S3 ", 1<<20)
	f.declare("shop", "cart", code, len(code))
	f.answers(http.MethodPost, uploadPath("shop", "cart", code), nil, http.StatusAccepted, "")
	f.answers(http.MethodPut, uploadPath("shop", "cart", code), strings.NewReader(code), http.StatusNoContent, "")

	next := f.replica(time.Minute)
	next.answers(http.MethodPost, uploadPath("shop", "cart", code), nil, http.StatusNoContent, "")
	size, err := next.Stat(f.Context(), f.ticket(principal.Builder, blobs.Scope{Namespace: "shop", Digest: digestOf(code)}), "shop", digestOf(code))
	if err != nil || size != int64(len(code)) || !next.holds("shop", code) {
		f.Errorf("the next replica has %d bytes (%v), want the upload", size, err)
	}

	f.declare("rival", "cart", code, len(code))
	f.answers(http.MethodPost, uploadPath("rival", "cart", code), nil, http.StatusAccepted, "")
	if f.holds("rival", code) {
		f.Error("another namespace got the content by declaring its checksum")
	}
}

func acceptsOnlyTheDeclared(f *fixture) {
	f.declare("shop", "cart", "code", 4)
	f.declare("shop", "short", "code", 5)
	unsized := func(data string) io.Reader { return io.MultiReader(strings.NewReader(data)) }
	f.answers(http.MethodPut, uploadPath("shop", "cart", "more"), unsized("more"), http.StatusForbidden, "no Function cart in namespace shop declares")
	f.answers(http.MethodPut, uploadPath("rival", "cart", "code"), unsized("code"), http.StatusForbidden, "no Function cart in namespace rival declares")
	f.answers(http.MethodPut, uploadPath("shop", "cart", "code"), unsized("evil"), http.StatusUnprocessableEntity, "has the checksum "+digestOf("evil"))
	f.answers(http.MethodPut, uploadPath("shop", "cart", "code"), unsized("code!"), http.StatusRequestEntityTooLarge, "limit of 4B")
	f.answers(http.MethodPut, uploadPath("shop", "cart", "code"), strings.NewReader("co"), http.StatusUnprocessableEntity, "has 2 bytes")
	f.answers(http.MethodPut, uploadPath("shop", "short", "code"), unsized("code"), http.StatusUnprocessableEntity, "and 4 bytes")
	f.answers(http.MethodPut, uploadPath("../shop", "cart", "code"), unsized("code"), http.StatusBadRequest, "invalid namespace")
	f.wantEmpty("")
}

func checksTickets(f *fixture) {
	f.add("code")
	digest := digestOf("code")
	read := blobs.Scope{Namespace: "shop", Digest: digest, Expires: time.Now().Add(time.Hour)}
	write := blobs.Scope{Namespace: "shop", Key: "new", Write: true}
	grant, _, _ := strings.Cut(f.ticket(principal.Poolctl, read), ".")
	_, signature, _ := strings.Cut(f.ticket(principal.Poolctl, blobs.Scope{Namespace: "rival"}), ".")
	for name, ticket := range map[string]string{
		"none":              "",
		"damaged":           "a.b.c",
		"altered":           grant + "." + signature,
		"expired":           f.ticket(principal.Poolctl, blobs.Scope{Namespace: "shop", Digest: digest, Expires: time.Now()}),
		"another namespace": f.ticket(principal.Builder, blobs.Scope{Namespace: "rival", Digest: digest, Key: "new", Write: true}),
		"another blob":      f.ticket(principal.Builder, blobs.Scope{Namespace: "shop", Digest: digestOf("x"), Key: "x", Write: true}),
		"only a lookup":     f.ticket(principal.Builder, blobs.Scope{Namespace: "shop", Key: "new"}),
		"poolctl's write":   f.ticket(principal.Poolctl, write),
		"a router's":        f.ticket(principal.Router, read),
		"a foreign CA's":    must(blobs.Ticket(certtest.NewAuthority().Issue(principal.Builder), read)),
	} {
		_, getErr := f.Get(f.Context(), ticket, "shop", digest)
		_, statErr := f.Stat(f.Context(), ticket, "shop", digest)
		_, lookupErr := f.Lookup(f.Context(), ticket, "shop", "code")
		_, putErr := f.Put(f.Context(), ticket, "shop", "new", strings.NewReader("x"))
		for _, err := range []error{getErr, statErr, lookupErr, putErr} {
			if !errors.Is(err, blobs.ErrDenied) {
				f.Errorf("%s: got %v, want a denial", name, err)
			}
		}
	}
}

func keepsTheFirst(f *fixture) {
	const key = "builds/../a key"
	if _, err := f.put(key, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe)), 0); err == nil {
		f.Error("content that failed was acknowledged")
	}
	if _, err := f.lookup(key); !errors.Is(err, blobs.ErrNotFound) {
		f.Fatalf("after a failed write: got %v, want no content", err)
	}
	var writers sync.WaitGroup
	var results [6]blobs.Result
	replicas := []*fixture{f, f.peer()}
	for i := range results {
		writers.Go(func() {
			var err error
			results[i], err = replicas[i%2].put(key, strings.NewReader(fmt.Sprint(i)), 0)
			if err != nil {
				f.Errorf("writer %d: %v", i, err)
			}
		})
	}
	writers.Wait()
	first := must(f.lookup(key))
	for _, result := range append(results[:], must(f.put(key, strings.NewReader("late"), 0))) {
		if result != first {
			f.Errorf("a writer was told %v, but the key stands for %v", result, first)
		}
	}

	check(f.store.Bucket.Delete(f.Context(), "blobs/shop/"+strings.TrimPrefix(first.Digest, blobs.DigestPrefix)))
	must(f.put(key, strings.NewReader("again"), 0))
	if must(f.lookup(key)).Digest != digestOf("again") {
		f.Error("a key whose blob was lost cannot be used again")
	}
}

func enforcesLimits(f *fixture) {
	if _, err := f.put("key", io.MultiReader(strings.NewReader("12345")), 4); !errors.Is(err, blobs.ErrTooLarge) {
		f.Errorf("past the ticket's limit: got %v", err)
	}
	f.wantEmpty("")
	f.add("x")
	f.declare("shop", "large", "", quota)
	f.declare("rival", "large", "", quota)
	f.answers(http.MethodPost, uploadPath("shop", "large", ""), nil, http.StatusInsufficientStorage, "quota of 32MiB")
	f.answers(http.MethodPost, uploadPath("rival", "large", ""), nil, http.StatusAccepted, "")
}

func collectsTheUnnamed(f *fixture) {
	blob := func(data string) *v1alpha1.Blob { return &v1alpha1.Blob{Digest: digestOf(data)} }
	function := f.declare("shop", "cart", "old upload", 1)
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "cart-1", Labels: map[string]string{api.LabelFunction: "cart"},
			Annotations: map[string]string{api.AnnotationSource: string(must(json.Marshal(v1alpha1.SourceStatus{Fetched: blob("old source"), Artifact: blob("old build")})))},
		},
		Data: runtime.RawExtension{Raw: must(json.Marshal(function.Spec))},
	}
	check(errors.Join(f.cluster.Create(f.Context(), revision), f.cluster.Delete(f.Context(), function)))
	function = f.declare("shop", "cart", "upload", 1)
	function.Status.Source = &v1alpha1.SourceStatus{Fetched: blob("source"), Artifact: blob("build")}
	check(f.cluster.Update(f.Context(), function))
	f.declare("rival", "cart", "stray", 1)
	named := []string{"upload", "source", "build", "old upload", "old source", "old build"}
	for _, data := range append(named, "stray") {
		f.add(data)
	}

	f.collect(0)
	f.collect(time.Hour)
	blind := f.collector(0)
	blind.Names = hookedNames{f.names, func() error { return io.ErrClosedPipe }}
	_, err := blind.Collect(f.Context())
	if err == nil || !f.holds("shop", "stray") {
		f.Fatalf("a blob went within its grace period, or while the cluster could not be read (%v)", err)
	}
	f.collect(0)
	for _, data := range append(named, "stray") {
		if got := f.holds("shop", data); got != (data != "stray") {
			f.Errorf("%s is kept: %t", data, got)
		}
	}
	check(errors.Join(f.cluster.Delete(f.Context(), revision), f.cluster.Delete(f.Context(), function)))
	f.collect(0)
	f.collect(0)
	f.wantEmpty("")
}

// Each of these comes after a collector has found the blob unnamed, at the end of its grace period.
func keepsWhatWasPromised(f *fixture) {
	peer := f.peer()
	for data, act := range map[string]func(string){
		"lookup": func(data string) { must(peer.lookup(data)) },
		"put":    func(data string) { must(peer.put("another key", strings.NewReader(data), 0)) },
		"rollback": func(data string) {
			must(peer.Stat(f.Context(), f.ticket(principal.Builder, blobs.Scope{Namespace: "shop", Digest: digestOf(data)}), "shop", digestOf(data)))
		},
		"upload": func(data string) {
			f.declare("shop", "cart", data, len(data))
			peer.answers(http.MethodPost, uploadPath("shop", "cart", data), nil, http.StatusNoContent, "")
		},
	} {
		f.add(data)
		f.collect(0)
		f.collect(0, func() { act(data) })
		if !f.holds("shop", data) {
			f.Errorf("a collection undid the %s", data)
		}
	}
}

func racesACollector(f *fixture) {
	peer := f.peer()
	for round := range 20 {
		data := fmt.Sprint(round)
		f.add(data)
		f.collect(0)
		var collector sync.WaitGroup
		collector.Go(func() { f.collect(0) })
		time.Sleep(time.Duration(round) * time.Millisecond) // Each round meets the collector at another step.
		_, err := peer.lookup(data)
		collector.Wait()
		if err != nil && !errors.Is(err, blobs.ErrNotFound) || err == nil && !f.holds("shop", data) {
			f.Fatalf("round %d: the lookup gave %v, and the blob is gone", round, err)
		}
	}
}

func respectsLocks(f *fixture) {
	raise := func(expiry time.Time) string {
		name := fmt.Sprintf("deleting/shop/%s.%d.other", strings.TrimPrefix(digestOf("code"), blobs.DigestPrefix), expiry.Unix())
		check(f.store.Bucket.Write(f.Context(), name, strings.NewReader("")))
		return name
	}
	f.add("code")
	f.collect(0)
	flag := raise(time.Now().Add(time.Hour))
	f.collect(0)
	if !f.holds("shop", "code") {
		f.Error("two collectors deleted one blob at once")
	}
	ctx, cancel := context.WithTimeout(f.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := f.store.Keep(ctx, content.ID{Namespace: "shop", Digest: digestOf("code")}); err == nil {
		f.Error("a blob was promised while a collector might be deleting it")
	}
	check(f.store.Bucket.Delete(f.Context(), flag))
	raise(time.Now().Add(-time.Minute))
	must(f.lookup("code"))
	f.collect(time.Hour)
	f.wantEmpty("deleting/")
}

func TestStalledUploadIsDroppedAndFreesItsPlace(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir()).replica(100 * time.Millisecond)
	f.declare("shop", "cart", "code", 4)
	for range maxWritersPerNamespace + 1 {
		r, w := io.Pipe()
		f.answers(http.MethodPut, uploadPath("shop", "cart", "code"), io.MultiReader(strings.NewReader("co"), r), http.StatusRequestTimeout, "send it again")
		w.Close()
	}
	f.wantEmpty("")
}

func TestWriteThatGetsNoTurnIsToldToComeAgain(t *testing.T) {
	s := newServer(Config{StallTimeout: time.Millisecond})
	for range maxWritersPerNamespace {
		s.writers.TryAcquire("shop", 1)
	}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/", nil)
	r.SetPathValue("namespace", "shop")
	if _, err := s.receive(httptest.NewRecorder(), r, 0, 0, nil); s.explain(r, err).Status != http.StatusTooManyRequests {
		t.Errorf("got %v, want a refusal that clients retry", err)
	}
}

func TestVolumeLosesWhatACrashLeftHalfWritten(t *testing.T) {
	dir := t.TempDir()
	check(os.Mkdir(filepath.Join(dir, "incoming"), 0o700))
	check(os.WriteFile(filepath.Join(dir, "incoming", "a.1.tmp"), []byte("half"), 0o600))
	newFixture(t, "file://"+dir).wantEmpty("")
}
