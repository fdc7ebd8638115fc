package images

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNamesAreCompletedAndChecked(t *testing.T) {
	names, err := NewNames("registry.example/catalog", []string{"registry.example/catalog/*", "team/fn:v1"})
	must(t, err)
	for given, want := range map[[2]string]string{
		{"labels"}:                                         "registry.example/catalog/labels:latest",
		{"labels:v1", "v2"}:                                "registry.example/catalog/labels:v2",
		{"team/fn:v1"}:                                     "docker.io/team/fn:v1",
		{"team/fn:v1", "v2"}:                               "allowed images",
		{"registry.example/catalogue/fn"}:                  "allowed images",
		{"registry.example/catalog/../other/fn"}:           "allowed images",
		{"labels", ">= 1.0"}:                               "version ranges",
		{"labels@sha256:" + strings.Repeat("a", 64), "v1"}: "has a digest",
		{"Not An Image"}:                                   "not the name",
		{""}:                                               "no image",
	} {
		ref, err := names.Parse(given[0], given[1])
		if err == nil && fullName(ref) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v and %v, want %q", given, ref, err, want)
		}
	}
	if _, err := NewNames("", []string{"a b"}); err == nil {
		t.Error("a bad entry was accepted")
	}
}

func TestIDIsFitForAServiceAndALabel(t *testing.T) {
	for _, repository := range []string{"set_labels.v2", "1st", "__", strings.Repeat("a", 31) + "-" + strings.Repeat("b", 100)} {
		id := Image{Pinned: "registry.example:5000/" + repository + "@sha256:" + strings.Repeat("a", 64)}.ID()
		if problems := validation.IsDNS1035Label(id); len(problems) > 0 {
			t.Errorf("%s: %s", id, problems)
		}
	}
}

func TestResolverFollowsATagInAPrivateRegistry(t *testing.T) {
	var outage atomic.Int32
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		} else if status := outage.Load(); status != 0 {
			http.Error(w, "a private page", int(status))
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	tag, err := name.NewTag(host + "/fn:1")
	must(t, err)
	push := func(config v1.Config) Image {
		image, err := mutate.Config(empty.Image, config)
		must(t, err)
		must(t, remote.Write(tag, image, remote.WithTransport(server.Client().Transport), remote.WithAuth(&authn.Basic{Username: "u", Password: "secret"})))
		digest, err := image.Digest()
		must(t, err)
		return Image{tag.Name(), host + "/fn@" + digest.String(), append(config.Entrypoint, config.Cmd...)}
	}

	cluster := fake.NewClientset()
	dir, secrets, now := t.TempDir(), cluster.CoreV1().Secrets("functions"), time.Now()
	must(t, os.WriteFile(filepath.Join(dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	credentials := Credentials{Secrets: secrets, PullSecrets: func() []string { return []string{"absent"} }, File: filepath.Join(dir, "logins"), FileSecret: "copy", RootsDir: dir}
	setPassword := func(password string) {
		must(t, os.WriteFile(credentials.File, []byte(`{"auths": {"`+host+`": {"username": "u", "password": "`+password+`"}}}`), 0o600))
	}
	resolver := NewResolver(credentials.Access, func() time.Time { return now })
	// Resolve would give a slow machine the earlier answer, while the lookup goes on.
	expect := func(want Image, problem string) {
		t.Helper()
		last, _ := resolver.known.Get(tag.Name())
		previous, _ := last.(answer)
		got, err := resolver.refresh(t.Context(), tag, previous.image)
		if !cmp.Equal(got, want) || (err == nil) != (problem == "") || err != nil && !strings.HasSuffix(err.Error(), problem) {
			t.Errorf("got %v and %v, want %v and %q", got, err, want, problem)
		}
	}

	first := push(v1.Config{Entrypoint: []string{"fn"}, Cmd: []string{"--all"}})
	setPassword("old")
	expect(Image{}, "pull secrets")
	setPassword("secret")
	expect(first, "")
	if copied, err := secrets.Get(t.Context(), "copy", metav1.GetOptions{}); err != nil || !strings.Contains(string(copied.Data[corev1.DockerConfigJsonKey]), "secret") {
		t.Errorf("the pods' Secret is not up to date: %v", err)
	}

	second := push(v1.Config{Cmd: []string{"other"}})
	if got, err := resolver.Resolve(t.Context(), tag); err != nil || !cmp.Equal(got, first) {
		t.Errorf("got %v and %v, want the answer of a moment ago", got, err)
	}
	now = now.Add(trustTagFor)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if got, _ := resolver.Resolve(t.Context(), tag); cmp.Equal(got, second) {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("got %v after the tag moved", got)
		}
	}

	outage.Store(http.StatusTeapot)
	expect(second, "")
	outage.Store(http.StatusNotFound)
	expect(Image{}, "correct its name")
	outage.Store(http.StatusTeapot)
	expect(Image{}, "answered 418 I'm a teapot")
	resolver.Seed(first)
	expect(first, "")
	outage.Store(0)
	push(v1.Config{})
	expect(Image{}, "neither an entrypoint nor a command")
	push(v1.Config{Cmd: []string{strings.Repeat("x", maxConfigBytes)}})
	expect(Image{}, "the limit is 4194304")

	t.Log("While the API server cannot give a pull secret, the image keeps its digest.")
	credentials.File = ""
	resolver = NewResolver(credentials.Access, time.Now)
	resolver.Seed(first)
	cluster.PrependReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, io.ErrUnexpectedEOF })
	expect(first, "")
}
