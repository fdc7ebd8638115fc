package origintest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/bcrypt"
)

// Registry runs docker-registry for User on an IP address, until the test ends.
// It returns its host and port.
func Registry(t testing.TB, ip string) string {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	must(t, err)
	address := listener.Addr().String()
	must(t, listener.Close())
	hash, err := bcrypt.GenerateFromPassword([]byte(Password), bcrypt.MinCost)
	must(t, err)
	dir := t.TempDir()
	Write(t, dir, Files{
		"htpasswd": User + ":" + string(hash),
		"config.yaml": fmt.Sprintf("version: 0.1\nhttp: {addr: %q}\nstorage: {filesystem: {rootdirectory: %q}}\nauth: {htpasswd: {realm: test, path: %q}}",
			address, dir, filepath.Join(dir, "htpasswd")),
	})
	cmd := exec.CommandContext(t.Context(), "docker-registry", "serve", filepath.Join(dir, "config.yaml"))
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it.
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			must(t, conn.Close())
			return address
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("the registry did not start: %v", err)
		}
	}
}

// DockerConfig returns a .dockerconfigjson for a registry.
func DockerConfig(registry, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, registry, User, password)
}

// Image returns an image with a layer for each set of files.
func Image(t testing.TB, layers ...Files) v1.Image {
	t.Helper()
	image := empty.Image
	for _, files := range layers {
		var err error
		image, err = mutate.AppendLayers(image, static.NewLayer(TarGzip(t, files), types.DockerLayer))
		must(t, err)
	}
	return image
}

// Push pushes an image as User, and returns its digest.
func Push(t testing.TB, reference string, image v1.Image) string {
	t.Helper()
	ref, err := name.ParseReference(reference, name.Insecure)
	must(t, err)
	must(t, remote.Write(ref, image, remote.WithAuth(&authn.Basic{Username: User, Password: Password})))
	digest, err := image.Digest()
	must(t, err)
	return digest.String()
}

// TarGzip returns a tar.gz of files.
func TarGzip(t testing.TB, files Files) []byte {
	t.Helper()
	var packed bytes.Buffer
	zw := gzip.NewWriter(&packed)
	tw := tar.NewWriter(zw)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, tw.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := tw.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, tw.Close())
	must(t, zw.Close())
	return packed.Bytes()
}

// Zip returns a zip of files.
func Zip(t testing.TB, files Files) []byte {
	t.Helper()
	var packed bytes.Buffer
	zw := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := zw.Create(name)
		must(t, err)
		_, err = w.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, zw.Close())
	return packed.Bytes()
}
