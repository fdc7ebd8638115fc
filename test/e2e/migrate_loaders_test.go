//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/test/internal/harness"
	"simmer.dev/simmer/test/internal/pythonapps"
)

const fissionFastAPIFunction = `from fastapi import HTTPException, Request

async def greet(request: Request):
    if "X-Name" not in request.headers:
        raise HTTPException(status_code=403)
    return {"hello": request.headers["X-Name"]}
`

func TestMigrateBinaryFastAPIAndContainerFunctions(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "keys"}, StringData: map[string]string{"WORD": "sesame"}})
	container := fissionObject("Function", "site", `InvokeStrategy: {ExecutionStrategy: {ExecutorType: container, MaxScale: 2}}, secrets: [{name: keys}],
  podspec: {terminationGracePeriodSeconds: 5, securityContext: {runAsNonRoot: true, runAsUser: 1234, seccompProfile: {type: RuntimeDefault}},
    containers: [{name: site, image: %q, ports: [{containerPort: 8888}], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}`,
		httpdImage(h, "8888")) + fissionObject("HTTPTrigger", "site", "prefix: %s, functionref: {name: site}", h.Path("site"))
	// --loaders goes by the names of Fission's images.
	namedAs := func(runtime harness.Runtime, name string) string {
		image := "localhost/" + name + ":dev"
		h.Run("ctr", "--namespace=k8s.io", "images", "tag", "--force", h.Image(runtime), image)
		return image
	}
	dir := fissionProject(t, h, harness.Files{
		"specs/container.yaml": container,
		"specs/binary.yaml": fissionEnvironment("binary", 3, namedAs(harness.Exec, "binary-env"), "") +
			fissionFunction(h, "script", literalArchive("echo $REQUEST_METHOD"), "ignored.sh", "environment: {name: binary}"),
		"specs/fastapi.yaml": "{kind: ArchiveUploadSpec, name: api, include: ['api/*']}\n" +
			fissionEnvironment("fastapi", 3, namedAs(harness.Python, "python-fastapi-env"), "") +
			fissionFunction(h, "api", "deployment: {url: 'archive://api'}", "shop.hello.greet", "environment: {name: fastapi}"),
		"api/shop/hello.py": fissionFastAPIFunction,
	})
	// Fission's builder installs libraries beside the code.
	index := httptest.NewServer(pythonapps.Index())
	defer index.Close()
	h.Run(pythonapps.Python(), "-m", "pip", "--isolated", "install", "--quiet", "--no-compile", "--no-cache-dir", "--disable-pip-version-check",
		"--index-url", index.URL, "--target", filepath.Join(dir, "api"), "fastapi", "uvicorn")

	said, err := h.Try("simmer", "migrate", "-f", filepath.Join(dir, "specs"), "--loaders", "--apply")
	h.Must(err)
	mustHold(t, said.Stdout+said.Stderr, "the image needs fastapi and uvicorn")
	wantAnswers(t, h, map[string]string{"script": "GET\n", "site": "sesame 1234\n"})
	for want, header := range map[string]http.Header{`200 {"hello":"Ada"}`: {"X-Name": {"Ada"}}, `403 {"detail":"Forbidden"}`: nil} {
		if got := h.Call(harness.Request{Path: h.Path("api"), Header: header}); fmt.Sprint(got.Status, " ", got.Body) != want {
			t.Errorf("the FastAPI function answers %s, want %s", got, want)
		}
	}
}
