package migrate

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"simmer.dev/simmer/runtimes/exec/program"
)

// fastAPIPython has the real libraries. test/tools/apps/python.sh installs it.
const fastAPIPython = "../../../../.dev/python-apps/bin/python3"

var uvicornAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

func TestLoneFastAPIFileIsCalledWithItsRequestWhateverItsName(t *testing.T) {
	const code = "from fastapi import Request, Response\n\ndef main(request: Request):\n" +
		"    return Response(f'{request.method} {request.url.path} {request.query_params[\"a\"]}', status_code=201)\n"
	specs := "{kind: ArchiveUploadSpec, name: u, include: [email.py]}\n" + oneFunction(onImage("fission/python-fastapi-env"), "deployment: {url: 'archive://u'}", usesP)
	spec := functionOf(t, convertSpecs(t, specs, map[string]string{"email.py": code}, Options{Loaders: true})).Spec

	python, err := filepath.Abs(fastAPIPython)
	must(t, err)
	env := []string{"PORT=0"}
	server := exec.CommandContext(t.Context(), python, program.ExpandArgs(spec.Command, env)[1:]...)
	server.Dir, server.Env = t.TempDir(), env
	for name, content := range spec.Source.Files {
		must(t, os.WriteFile(filepath.Join(server.Dir, name), []byte(content), 0o600))
	}
	stderr, err := server.StderrPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test kills it.
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); !uvicornAddress.MatchString(log.String()); log.WriteString(lines.Text() + "\n") {
		if !lines.Scan() {
			t.Fatalf("the server did not listen:\n%s", &log)
		}
	}

	response, err := http.Post(uvicornAddress.FindString(log.String())+"/docs?a=b", "", nil)
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusCreated || string(body) != "POST /docs b" {
		t.Errorf("got %s %q", response.Status, body)
	}
}
