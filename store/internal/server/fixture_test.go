package server

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/go-logr/logr/testr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/testutil/certtest"
	"simmer.dev/simmer/store/internal/bucket"
	"simmer.dev/simmer/store/internal/content"
	"simmer.dev/simmer/store/internal/references"
)

const quota = 32 << 20

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func digestOf(data string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(data))) }

// A fixture is a replica of the store, with its cluster and a client.
type fixture struct {
	*testing.T
	*blobs.Client
	location string
	ca       certtest.Authority
	cluster  client.WithWatch
	names    *references.Cluster
	// space is what the bucket reports, whatever it holds.
	space *bucket.Space
	// logged takes the lines of the collector's log.
	logged chan string
	own    *server
	store  content.Store
	server *httptest.Server
}

func newFixture(t *testing.T, location string) *fixture {
	types := runtime.NewScheme()
	check(errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types)))
	f := &fixture{T: t, location: location, ca: certtest.NewAuthority(), cluster: fake.NewClientBuilder().WithScheme(types).Build()}
	f.names, f.space, f.logged = references.NewCluster(f.cluster), &bucket.Space{Total: 1 << 40, Free: 1 << 40}, make(chan string, 100)
	return f.replica(time.Minute)
}

// replica starts another store on the same bucket.
func (f *fixture) replica(stall time.Duration, changes ...func(*server)) *fixture {
	next := *f
	roots := func() []byte { return f.ca.PEM }
	next.store = content.Store{Bucket: must(bucket.Open(f.Context(), f.location)), Space: func() (bucket.Space, error) { return *f.space, nil }}
	next.own = newServer(Config{
		Store: next.store, Collector: next.collector(time.Hour), Declared: f.names.Upload, Roots: roots, Reviews: reviewer{},
		NamespaceQuota: quota, StallTimeout: stall, Log: testr.New(f.T),
	})
	for _, change := range changes {
		change(next.own)
	}
	next.server = httptest.NewUnstartedServer(nil)
	next.server.Config = next.own.httpServer()
	next.server.TLS = &tls.Config{Certificates: []tls.Certificate{*f.ca.Issue(principal.Store)}}
	next.server.StartTLS()
	next.server.Client().Transport.(*http.Transport).TLSClientConfig.ServerName = principal.Store
	f.Cleanup(next.server.Close)
	next.Client = blobs.NewClient(next.server.Listener.Addr().String(), roots)
	return &next
}

// peer returns a second replica, or where the bucket allows only one, the first.
func (f *fixture) peer() *fixture {
	if strings.HasPrefix(f.location, "file:") {
		return f
	}
	return f.replica(time.Minute)
}

func (f *fixture) ticket(signer string, g blobs.Scope) string {
	if g.Expires.IsZero() {
		g.Expires = time.Now().Add(time.Hour)
	}
	return must(blobs.Ticket(f.ca.Issue(signer), g))
}

func (f *fixture) declare(namespace, name, data string, size int) *v1alpha1.Function {
	function := &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	function.Spec.Source.Upload = &v1alpha1.UploadSource{SHA256: strings.TrimPrefix(digestOf(data), blobs.DigestPrefix), Size: int64(size)}
	check(f.cluster.Create(f.Context(), function))
	return function
}

// answers sends a request with no ticket, and checks the answer.
func (f *fixture) answers(method, path string, body io.Reader, status int, phrase string) {
	f.Helper()
	response := must(f.server.Client().Do(must(http.NewRequestWithContext(f.Context(), method, f.server.URL+path, body))))
	defer response.Body.Close()
	if text := must(io.ReadAll(response.Body)); response.StatusCode != status || !strings.Contains(string(text), phrase) {
		f.Errorf("%s %s: got %d %q, want %d with %q", method, path, response.StatusCode, text, status, phrase)
	}
	if strings.HasPrefix(path, strings.Split(blobs.UploadPath, "{")[0]) && method != http.MethodGet && !response.Close {
		f.Errorf("%s %s: the API server would keep the connection", method, path)
	}
}

func uploadPath(namespace, function, data string) string {
	return blobs.Path(blobs.UploadPath, namespace, function, digestOf(data))
}

func (f *fixture) put(key string, data io.Reader, maxBytes int64) (blobs.Result, error) {
	return f.Put(f.Context(), f.ticket(principal.Builder, blobs.Scope{Namespace: "shop", Key: key, Write: true, MaxBytes: maxBytes}), "shop", key, data)
}

// add stores data under itself as the key.
func (f *fixture) add(data string) {
	must(f.put(data, strings.NewReader(data), 0))
}

func (f *fixture) lookup(key string) (blobs.Result, error) {
	return f.Lookup(f.Context(), f.ticket(principal.Builder, blobs.Scope{Namespace: "shop", Key: key}), "shop", key)
}

// holds reports whether a namespace has data, without prolonging its life.
func (f *fixture) holds(namespace, data string) bool {
	r, err := f.Get(f.Context(), f.ticket(principal.Poolctl, blobs.Scope{Namespace: namespace, Digest: digestOf(data)}), namespace, digestOf(data))
	if errors.Is(err, blobs.ErrNotFound) {
		return false
	}
	defer must(r, err).Close()
	return string(must(io.ReadAll(r))) == data
}

// wantEmpty checks that no object has a name with that prefix.
func (f *fixture) wantEmpty(prefix string) {
	f.Helper()
	for _, object := range must(f.store.Bucket.List(f.Context(), prefix)) {
		f.Errorf("%s is left behind", object.Key)
	}
}

func (f *fixture) collector(grace time.Duration) content.Collector {
	return content.Collector{
		Store: f.store, Names: f.names, GracePeriod: grace, Deleted: func() {},
		Log: funcr.New(func(_, line string) { f.logged <- line }, funcr.Options{}),
	}
}

// hookedNames calls after each time that it has read the cluster.
type hookedNames struct {
	content.Names
	after func() error
}

func (h hookedNames) Named(ctx context.Context, namespace string, visit func(string)) error {
	return errors.Join(h.Names.Named(ctx, namespace, visit), h.after())
}

// collect runs a collection with no retention, and calls meanwhile once that has read the cluster.
func (f *fixture) collect(grace time.Duration, meanwhile ...func()) {
	collector := f.collector(grace)
	collector.Names = hookedNames{f.names, func() error {
		for _, act := range meanwhile {
			act()
		}
		return nil
	}}
	must(collector.Collect(f.Context()))
}
