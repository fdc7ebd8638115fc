//go:build e2e

package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/test/internal/harness"
)

const storeProxy = "/api/v1/namespaces/" + harness.SystemNamespace + "/services/https:simmer-store:https/proxy"

// listingCode answers with its folder's files, each with its size and, if it is executable, a star.
const listingCode = `import pathlib
def main():
    top = pathlib.Path(__file__).parent
    files = sorted(p for p in top.rglob("*") if p.is_file() and p.suffix not in (".py", ".pyc"))
    return " ".join(f"{p.relative_to(top)}:{p.stat().st_size}{'*' if p.stat().st_mode & 1 else ''}" for p in files)
`

// A tenant may write Functions and Routes in one namespace, and nothing else.
type tenant struct {
	cliUser
	kubeconfig string
}

func newTenant(t *testing.T) tenant {
	h := harness.New(t)
	h.Kubectl("create", "role", "tenant", "--verb=*", "--resource=functions.simmer.dev,routes.simmer.dev")
	h.Kubectl("create", "rolebinding", "tenant", "--role=tenant", "--serviceaccount="+h.Namespace+":default")
	config, err := clientcmd.Load([]byte(h.Kubectl("config", "view", "--minify", "--flatten")))
	h.Must(err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(h.Kubectl("create", "token", "default"))}
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	h.Must(clientcmd.WriteToFile(*config, path))
	return tenant{cliUser{h, t}, "--kubeconfig=" + path}
}

func (u tenant) create(name, code string, flags ...string) {
	u.t.Helper()
	u.Simmer(append([]string{u.kubeconfig, "fn", "create", name, "--env", "python", "--code", code, "--route", u.Path(name)}, flags...)...)
}

func (u tenant) wantAnswer(function, want string) {
	u.t.Helper()
	if got := u.Get(u.Path(function)); got != want {
		u.t.Errorf("%s answered %q, want %q", function, got, want)
	}
}

// declare creates a Function that names content, as a manifest would.
func (u tenant) declare(name, content string) *v1alpha1.Function {
	function := u.NewFunction(name, "python", nil)
	function.Spec.Source.Upload = &v1alpha1.UploadSource{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
	u.Create(function)
	return function
}

// send uploads without the CLI and its checks.
func (u tenant) send(function *v1alpha1.Function, content string) error {
	path := blobs.Path(blobs.UploadPath, function.Namespace, function.Name, blobs.DigestPrefix+function.Spec.Source.Upload.SHA256)
	config, err := clientcmd.BuildConfigFromFlags("", strings.TrimPrefix(u.kubeconfig, "--kubeconfig="))
	u.Must(err)
	cluster, err := rest.HTTPClientFor(config)
	u.Must(err)
	request, err := http.NewRequestWithContext(u.Context(), http.MethodPut, config.Host+storeProxy+path, strings.NewReader(content))
	u.Must(err)
	response, err := cluster.Do(request)
	u.Must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return blobs.ReadRefusal(response)
	}
	return nil
}

// aboveInline is content that no Function can hold.
func aboveInline() string {
	data := make([]byte, 600<<10)
	rand.Read(data)
	return string(data)
}

type member struct {
	name, content string
	mode          fs.FileMode
}

func (u tenant) zip(members ...member) string {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		header.SetMode(m.mode)
		entry, err := w.CreateHeader(header)
		u.Must(err)
		_, err = io.WriteString(entry, m.content)
		u.Must(err)
	}
	u.Must(w.Close())
	return data.String()
}

func TestUploads(t *testing.T) {
	t.Parallel()
	owner := newTenant(t)
	owner.Pool("python", harness.Python, 3)
	for _, story := range []struct {
		name string
		run  func(tenant)
	}{
		{"a large folder is sent, updated and rolled back", tenant.uploadsAFolder},
		{"a manifest waits for its code", tenant.sendsCodeAfterItsManifest},
		{"another namespace can neither read nor borrow", tenant.isKeptApart},
		{"awkward archives unpack", tenant.uploadsAwkwardArchives},
		{"harmful archives are refused by name", tenant.uploadsHarmfulArchives},
	} {
		t.Run(story.name, func(t *testing.T) { story.run(tenant{cliUser{owner.For(t), t}, owner.kubeconfig}) })
	}
}

func (u tenant) uploadsAFolder() {
	dir := u.folder(harness.Files{"main.py": listingCode, "model.bin": aboveInline(), "key.pem": "secret", ".simmerignore": "*.pem\r\n"})
	u.create("folder", dir)
	u.wantAnswer("folder", "model.bin:614400")
	u.Must(os.WriteFile(filepath.Join(dir, "new"), []byte("1"), 0o600))
	// script gives the command a terminal.
	update := fmt.Sprintf("simmer --namespace %s %q fn update folder --code %q", u.Namespace, u.kubeconfig, dir)
	u.sees(u.Run("script", "--quiet", "--return", "--command", update, os.DevNull), `Uploading \[#+\] 100% of 0.6 MiB`)
	u.wantAnswer("folder", "model.bin:614400 new:1")
	u.Simmer("fn", "rollback", "folder")
	u.wantAnswer("folder", "model.bin:614400")
}

func (u tenant) sendsCodeAfterItsManifest() {
	// A Function could hold this much, but kubectl apply could not.
	dir := u.folder(harness.Files{"main.py": listingCode, "late": aboveInline()[:250_000]})
	manifest := u.Simmer("fn", "create", "late", "--env", "python", "--code", dir, "--route", u.Path("late"), "--dry-run=client", "-o", "yaml")
	u.Kubectl(u.kubeconfig, "apply", "--filename", u.file("late.yaml", manifest))
	u.sees(u.AwaitReason(u.NewFunction("late", "python", nil), api.ReasonAwaitingUpload).Message, "simmer function update late --code")
	u.sees(u.Simmer(u.kubeconfig, "fn", "update", "late", "--code", dir), "unchanged")
	u.wantAnswer("late", "late:250000")

	// Text that compresses needs no second step.
	dir = u.folder(harness.Files{"main.py": listingCode, "text": strings.Repeat("line\n", 60_000)})
	manifest = u.Simmer("fn", "create", "text", "--env", "python", "--code", dir, "--dry-run=client", "-o", "yaml")
	u.Kubectl(u.kubeconfig, "apply", "--filename", u.file("text.yaml", manifest))
	u.Route("text")
	u.wantAnswer("text", "text:300000")
}

func (u tenant) isKeptApart() {
	content := u.zip(member{"main.py", listingCode, 0o644})
	function := u.declare("private", content)
	u.sees(fmt.Sprint(u.send(function, "!"+content[1:])), "has the checksum sha256:")
	u.Must(u.send(function, content))
	u.AwaitReason(function, api.ReasonReady)

	rival := newTenant(u.t)
	undeclared := function.DeepCopy()
	undeclared.Namespace = rival.Namespace
	u.sees(fmt.Sprint(rival.send(undeclared, content)), "no Function private in namespace .* declares")

	blob := storeProxy + blobs.Path(blobs.BlobPath, u.Namespace, function.Status.Source.Artifact.Digest)
	_, err := rival.Try("kubectl", rival.kubeconfig, "get", "--raw", blob)
	u.sees(fmt.Sprint(err), `cannot get resource "services/proxy"`)
	_, err = u.Try("kubectl", "get", "--raw", blob)
	u.sees(fmt.Sprint(err), "there is no ticket")

	borrower := rival.declare("private", content)
	rival.Eventually("the borrower is told to upload", func() error {
		if err := rival.Refresh(borrower); err != nil {
			return err
		}
		if source := borrower.Status.Source; source == nil || source.Reason != string(api.ReasonAwaitingUpload) {
			return fmt.Errorf("its source is %+v", source)
		}
		return nil
	})
}

func (u tenant) uploadsAwkwardArchives() {
	u.create("zip", u.file("Archive.zip", u.zip(
		member{`app\main.py`, "\ufeff" + strings.ReplaceAll(listingCode, "\n", "\r\n"), 0o644},
		member{"app/locked/", "", fs.ModeDir | 0o555},
		member{"app/locked/cafe\u0301", aboveInline(), 0o444},
		member{"app/run", "#!", 0o755},
		member{"app/alias", "run", fs.ModeSymlink | 0o777},
		member{"__MACOSX/app/._main.py", "x", 0o644},
	)))
	u.wantAnswer("zip", "alias:2* locked/caf\u00e9:614400 run:2*")

	var data bytes.Buffer
	zw := gzip.NewWriter(&data)
	tw := tar.NewWriter(zw)
	u.Must(errors.Join(tw.AddFS(os.DirFS(u.folder(harness.Files{"v1/main.py": listingCode, "v1/data": aboveInline()}))), tw.Close(), zw.Close()))
	u.create("tar", u.file("code.tar.gz", data.String()))
	u.wantAnswer("tar", "data:614400")
}

func (u tenant) uploadsHarmfulArchives() {
	var bomb bytes.Buffer
	u.Must(tar.NewWriter(&bomb).WriteHeader(&tar.Header{Name: "zeros", Size: 2 << 30}))
	main := member{"main.py", listingCode, 0o644}
	for _, harmful := range []struct{ name, content, cause string }{
		{"escape", u.zip(main, member{"../../evil", "x", 0o644}), `"\.\./\.\./evil" leads out`},
		{"link", u.zip(main, member{"token", "/var/run/simmer/token", fs.ModeSymlink | 0o777}), `symlink "token" .* outside`},
		{"bomb", bomb.String(), `"zeros" takes the unpacked source past the limit`},
	} {
		u.sees(u.fails(cliFailed, "fn", "create", harmful.name, "--env", "python", "--code", u.file("code.zip", harmful.content)), harmful.cause)

		function := u.declare(harmful.name, harmful.content)
		u.Must(u.send(function, harmful.content))
		u.Route(harmful.name)
		if response := u.Call(harness.Request{Path: u.Path(harmful.name)}); response.Status == http.StatusOK || response.Reason() != api.ReasonInvalidSource {
			u.t.Errorf("%s: got %s, want InvalidSource", harmful.name, response)
		}
		u.sees(u.AwaitReason(function, api.ReasonInvalidSource).Message, harmful.cause)
	}
}

func TestUploadSurvivesAKilledStoreAndAnotherUser(t *testing.T) {
	u := newTenant(t)
	u.Pool("python", harness.Python, 3)
	code := u.folder(harness.Files{"main.py": listingCode, "data": aboveInline()})
	// Lazy, so that their first calls need the store.
	u.create("killed", code, "--lazy")
	u.create("moved", code, "--lazy")

	u.Kill(u.Replica(harness.Store), string(harness.Store))
	u.wantAnswer("killed", "data:614400")

	runAs := func(user *int64) {
		store := harness.Store.Deployment()
		u.Update(store, func() { store.Spec.Template.Spec.SecurityContext.RunAsUser = user })
		u.AwaitRollout(store)
	}
	t.Cleanup(func() { runAs(nil) })
	runAs(new(int64(1000740000)))
	u.wantAnswer("moved", "data:614400")
	u.create("new", u.folder(harness.Files{"main.py": listingCode, "new": aboveInline()}))
	u.wantAnswer("new", "new:614400")
}
