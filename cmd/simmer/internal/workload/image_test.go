package workload

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"simmer.dev/simmer/internal/testutil/origintest"
)

func TestImageIsReadWithAnyLoginThatThePodOrItsUserHas(t *testing.T) {
	server := httptest.NewServer(origintest.Guard(registry.New(registry.Logger(log.New(io.Discard, "", 0)))))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	image, err := mutate.Config(empty.Image, v1.Config{
		Entrypoint: []string{"init"}, Cmd: []string{"serve"}, ExposedPorts: map[string]struct{}{"80/tcp": {}, "53/udp": {}},
	})
	must(t, err)
	// The index has nothing for this machine.
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "mips"}}})
	ref, err := name.ParseReference(host + "/app:1")
	must(t, err)
	must(t, remote.WriteIndex(ref, index, remote.WithAuth(&authn.Basic{Username: origintest.User, Password: origintest.Password})))

	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "team", Name: name} }
	secrets := func(name string) []corev1.LocalObjectReference { return []corev1.LocalObjectReference{{Name: name}} }
	login := origintest.DockerConfig(host, origintest.Password)
	read := FromRegistry(fake.NewFakeClient(
		&corev1.Secret{ObjectMeta: named("pull"), Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(login)}},
		&corev1.Secret{ObjectMeta: named("old"), Data: map[string][]byte{corev1.DockerConfigKey: []byte(login[len(`{"auths":`) : len(login)-1])}},
		&corev1.ServiceAccount{ObjectMeta: named("app"), ImagePullSecrets: secrets("old")}))
	wantRead := func(pod corev1.PodSpec) {
		t.Helper()
		got, err := read(t.Context(), "team", &pod, ref.String())
		must(t, err)
		if diff := cmp.Diff(Image{Entrypoint: []string{"init"}, Cmd: []string{"serve"}, Ports: []int32{80}}, got); diff != "" {
			t.Error(diff)
		}
	}
	docker := filepath.Join(t.TempDir(), "config.json")
	must(t, os.WriteFile(docker, []byte("{}"), 0o600))
	t.Setenv("DOCKER_CONFIG", filepath.Dir(docker))

	wantRead(corev1.PodSpec{ImagePullSecrets: secrets("pull")})
	wantRead(corev1.PodSpec{ServiceAccountName: "app"})
	absent := corev1.PodSpec{ImagePullSecrets: secrets("absent")}
	if _, err := read(t.Context(), "team", &absent, ref.String()); err == nil || !strings.Contains(err.Error(), "pull secret absent") {
		t.Errorf("with no login, got %v", err)
	}
	must(t, os.WriteFile(docker, []byte(login), 0o600))
	wantRead(absent)
}
