//go:build e2e && soak

package e2e

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/testutil/s3test"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoak500MiBLoadsWithinTheDefaultLimits(t *testing.T) {
	t.Run("noise, which takes the most room", func(t *testing.T) { load500MiB(t, 0xff) })
	t.Run("half noise, which takes more time to inflate", func(t *testing.T) { load500MiB(t, 0x0f) })
}

// load500MiB uploads files whose bytes are random in the bits of mask.
func load500MiB(t *testing.T, mask byte) {
	const files, size = 500, 1 << 20
	u := newTenant(t)
	u.Pool("python", harness.Python, 1)
	dir := u.folder(harness.Files{"main.py": listingCode})
	data := make([]byte, size)
	for i := range files {
		rand.Read(data)
		for at := range data {
			data[at] &= mask
		}
		u.Must(os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), data, 0o600))
	}
	u.create("large", dir)

	response := u.Call(harness.Request{Path: u.Path("large")})
	if response.Status != http.StatusOK || strings.Count(response.Body, fmt.Sprint(":", size)) != files {
		t.Fatalf("got %.300s, want %d whole files", response, files)
	}
	pod := u.AwaitInstances("large", 1)[0]
	if restarts := pod.Status.InitContainerStatuses[0].RestartCount; restarts != 0 {
		t.Errorf("the fetcher restarted %d times", restarts)
	}
	limits := pod.Spec.InitContainers[0].Resources.Limits
	t.Logf("the first call took %s, with the fetcher limited to %s of CPU and %s", response.Took, limits.Cpu(), limits.Memory())
}

// storeOnS3 gives the store two replicas and a new bucket, until the test ends.
func storeOnS3(u tenant) {
	s3 := s3test.Start(u.t, u.NodeAddress())
	keys := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: u.Namespace}, StringData: s3.Keys}
	u.Create(keys)
	u.t.Cleanup(func() { u.Delete(keys) })
	u.Upgrade("store.replicas=2", "store.s3.secretName="+keys.Name, "store.s3.url="+s3.NewBucket())
}

func TestSoakReplicasOfTheStoreShareS3(t *testing.T) {
	u := newTenant(t)
	u.Pool("python", harness.Python, 2)
	storeOnS3(u)

	u.create("shared", u.folder(harness.Files{"main.py": listingCode, "data": aboveInline()}))
	for _, pod := range u.Replicas(harness.Store) {
		u.Delete(pod)
	}
	u.wantAnswer("shared", "data:614400")
}

func TestSoakStoreCollectsWhatNoRevisionNeeds(t *testing.T) {
	const grace, revisionsKept = time.Minute, 10
	u := newTenant(t)
	u.Pool("python", harness.Python, 2)
	u.Upgrade("store.gracePeriod="+grace.String(), "store.retention="+grace.String())
	// Asking the store for a blob could start its grace period anew, so the test looks at the volume.
	volume := u.Kubectl("get", "persistentvolume", "simmer-store", "--output=jsonpath={.spec.local.path}")
	fileOf := func(function string) string {
		digest := getFunction(u.Harness, function).Status.Source.Artifact.Digest
		file := filepath.Join(volume, "store", "blobs", u.Namespace, strings.TrimPrefix(digest, blobs.DigestPrefix))
		_, err := os.Stat(file)
		u.Must(err)
		return file
	}
	tarWith := func(name string) string {
		var data strings.Builder
		w := tar.NewWriter(&data)
		u.Must(errors.Join(w.AddFS(os.DirFS(u.folder(harness.Files{"main.py": listingCode, name: aboveInline()}))), w.Close()))
		return u.file("code.tar", data.String())
	}
	build := func(f *v1alpha1.Function) {
		f.Spec.Build = &v1alpha1.Build{Command: []string{"python3", "-c", "import os, shutil; shutil.copy('main.py', os.environ['DEPLOY_PKG'])"}}
	}

	// What must stay is replaced first, so that by mistake it would also go first.
	u.create("uploaded", tarWith("old"))
	u.Simmer("fn", "update", "uploaded", "--code", tarWith("new"))
	built := u.Function("built", "python", harness.Files{"main.py": pythonSaying("old")}, build)
	u.Route("built")
	needed := []string{fileOf("uploaded"), fileOf("built")}
	u.Update(built, func() { built.Spec.Build, built.Spec.Source.Files["main.py"] = nil, pythonSaying("new") })
	u.AwaitReason(built, api.ReasonReady)

	u.create("aged", tarWith("aged"))
	deleted := u.Function("deleted", "python", harness.Files{"main.py": pythonSaying("deleted")}, build)
	unneeded := []string{fileOf("aged"), fileOf("deleted")}
	u.Delete(deleted)
	for i := range revisionsKept {
		u.Simmer("fn", "update", "aged", "--code", u.file("main.py", pythonSaying(fmt.Sprint(i))))
	}
	u.Within(grace+harness.Patience, "a deleted function's build and a forgotten revision's upload are gone", func() error {
		for _, file := range unneeded {
			if _, err := os.Stat(file); !errors.Is(err, os.ErrNotExist) {
				return errors.Join(fmt.Errorf("%s is still there", file), err)
			}
		}
		return nil
	})

	for _, file := range needed {
		_, err := os.Stat(file)
		u.Must(err)
	}
	for function, want := range map[string]string{"uploaded": "old:614400", "built": "old"} {
		u.Simmer("fn", "rollback", function)
		u.wantAnswer(function, want)
	}
}
