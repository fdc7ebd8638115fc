//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/runtimes/exec/exechandler"
	"simmer.dev/simmer/test/internal/harness"
)

// publish creates a function and its route, and returns the route's path.
func publish(h *harness.Harness, name, environment, handler string, files harness.Files) string {
	h.Function(name, environment, files, func(f *v1alpha1.Function) { f.Spec.Handler = handler })
	h.Route(name)
	return h.Path(name)
}

func wantAnswer(t *testing.T, got harness.Response, status int, body string) {
	t.Helper()
	if got.Status != status || got.Body != body {
		t.Errorf("got %s, want %d %q", got, status, body)
	}
}

func wantError(t *testing.T, got harness.Response, reason api.Reason, words string) {
	t.Helper()
	if got.Reason() != reason || !strings.Contains(got.Body, words) {
		t.Errorf("got %s, want %s with %q", got, reason, words)
	}
}

// wantBroadcast opens sockets through each router in turn, and checks that what the last one says reaches them all as text.
func wantBroadcast(t *testing.T, h *harness.Harness, path string, count int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	routers := h.Routers()
	var sockets []*websocket.Conn
	for i := range count {
		ws, _, err := websocket.Dial(ctx, routers[i%len(routers)].URL(path), &websocket.DialOptions{HTTPClient: harness.HTTP})
		h.Must(err)
		defer ws.CloseNow() //nolint:errcheck // The test is over.
		sockets = append(sockets, ws)
		want := fmt.Sprint("héllo from ", i)
		h.Must(ws.Write(ctx, websocket.MessageText, []byte(want)))
		for _, ws := range sockets {
			if kind, got, err := ws.Read(ctx); err != nil || kind != websocket.MessageText || string(got) != want {
				t.Fatalf("got %v %q, %v; want the text %q", kind, got, err, want)
			}
		}
	}
}

// applyExample applies one of the examples with some words replaced, and waits for its Deployment.
func applyExample(t *testing.T, h *harness.Harness, file, deployment string, oldNew ...string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../examples", file))
	h.Must(err)
	edited := filepath.Join(t.TempDir(), "example.yaml")
	h.Must(os.WriteFile(edited, []byte(strings.NewReplacer(oldNew...).Replace(string(text))), 0o600))
	h.Kubectl("apply", "--filename", edited)
	h.AwaitRollout(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: deployment}})
}

func TestExecRunsShellScripts(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	applyExample(t, h, "pools/shell.yaml", "shell", "busybox:1.37", h.Image(harness.Exec))

	path := publish(h, "script", "shell", "", harness.Files{"script.sh": "\ufeff" + strings.ReplaceAll(`case $QUERY_STRING in
  fail) echo half; echo "the cause" >&2; exit 1 ;;
  hang) setsid sleep 1000 & sleep 1000 & wait ;;
  orphan) (sleep 0.01 &); sleep 0.1 ;;
  count) ls -d /proc/[0-9]* >processes; wc -l <processes ;;
  *) echo "$REQUEST_METHOD $(cat) under process $PPID" ;;
esac
`, "\n", "\r\n")})
	wantAnswer(t, h.Call(harness.Request{Method: http.MethodPut, Path: path, Body: "é"}), http.StatusOK, "PUT é under process 1\n")
	instance := h.AwaitInstances("script", 1)[0]

	wantError(t, h.Call(harness.Request{Path: path + "?fail"}), api.ReasonFunctionError, "log")
	awaitProcesses := func(what, want string) {
		h.Eventually(what, func() error {
			if count := h.Get(path + "?count"); count != want+"\n" {
				return fmt.Errorf("there are %q processes", count)
			}
			return nil
		})
	}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go h.Service().Do(ctx, harness.Request{Path: path + "?hang"}) //nolint:errcheck // It is abandoned.
	awaitProcesses("a script and its two children run beside the loader and this call", "5")
	leave()
	h.Get(path + "?orphan")
	awaitProcesses("only the loader and this call are left", "2")
	if now := h.AwaitInstances("script", 1)[0]; now.UID != instance.UID {
		t.Errorf("the instance %s was replaced by %s", instance.Name, now.Name)
	}
	if log := h.Kubectl("logs", instance.Name); !strings.Contains(log, "the cause") {
		t.Errorf("the log lacks the script's standard error:\n%s", log)
	}

	path = publish(h, "bash", "shell", "", harness.Files{"f": "#!/bin/bash\n"})
	wantError(t, h.Call(harness.Request{Path: path}), api.ReasonModuleNotFound, "needs the interpreter bash")
}

func TestExecRunsAStaticBinaryOnAnEmptyImage(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	program := os.Getenv("PROGRAM_FILE") // test/images/program, which is too large to go inline.
	// This image holds one file, which is not used.
	h.Simmer("env", "create", "scratch", "--image", h.Image(harness.Fission), "--runtime", "exec", "--replicas", "2")
	for _, mode := range []string{exechandler.CGI, exechandler.Server} {
		h.Simmer("function", "create", mode, "--env", "scratch", "--code", program, "--handler", mode+":program", "--route", h.Path(mode))
	}
	post := func(path string) harness.Response {
		return h.Call(harness.Request{Method: http.MethodPost, Path: path, Body: "body"})
	}
	for _, want := range []string{"call 1: POST body", "call 2: POST body"} {
		wantAnswer(t, post(h.Path("cgi")), http.StatusCreated, "call 1: POST body")
		wantAnswer(t, post(h.Path("server")), http.StatusCreated, want)
	}
	wantBroadcast(t, h, h.Path("server"), 1)

	crashed := h.AwaitInstances("server", 1)[0]
	wantError(t, post(h.Path("server")+"?exit"), api.ReasonFunctionError, "")
	h.Eventually("another instance takes over", func() error {
		if got := post(h.Path("server")); got.Status != http.StatusCreated {
			return fmt.Errorf("got %s", got)
		}
		if now := h.Instances("server"); len(now) != 1 || now[0].UID == crashed.UID {
			return fmt.Errorf("there are %d instances, or the old one", len(now))
		}
		return nil
	})
}

func TestNodePoolRecipeRunsFissionsFunctions(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// The cluster reaches no registry, so npm installs another package from a local one, and ws comes from the image.
	applyExample(t, h, "pools/node.yaml", "node", "node:22-slim", h.Image(harness.Node),
		"[ws@8]", fmt.Sprintf("[--registry, %q, oracle]", h.Serve(origintest.NewIndex(t))+"/npm/"))

	path := publish(h, "callback", "node", "multi.greet", harness.Files{"multi.js": `exports.greet = (context, callback) =>
  callback(201, context.request.body.name + " " + require("oracle").answer, {"X-A": "b"});`})
	got := h.Call(harness.Request{Method: http.MethodPost, Path: path, Header: http.Header{"Content-Type": {"application/json"}}, Body: `{"name": "Zoë"}`})
	wantAnswer(t, got, http.StatusCreated, "Zoë 42")

	wantBroadcast(t, h, publish(h, "chat", "node", "", harness.Files{"chat.js": `module.exports = async function (ws, clients) {
  ws.on("message", (data) => { for (const each of clients) each.send(data); });
};`}), 2)
}

func TestPythonPoolRecipeRunsTheGuestbookAndFissionsFunctions(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// The cluster reaches only a local index. pip installs one more package from it, and finds the recipe's in the image.
	applyExample(t, h, "pools/python.yaml", "python", "python:3.13-slim", h.Image(harness.Python),
		"args: [", fmt.Sprintf("args: [--index-url, %q, --trusted-host, %q, oracle, ", h.Serve(origintest.NewIndex(t))+"/simple/", h.NodeAddress()))

	newReader(t, h).followPage("examples/guestbook/README.md")
	for _, entry := range []struct {
		text   string
		status int
	}{{"Zoë was here", http.StatusSeeOther}, {"<script>&", http.StatusSeeOther}, {" ", http.StatusBadRequest}} {
		got := h.Call(harness.Request{
			Method: http.MethodPost, Path: h.Path("guestbook"), Body: url.Values{"text": {entry.text}}.Encode(),
			Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
		})
		if got.Status != entry.status {
			t.Errorf("signing %q: got %s, want %d", entry.text, got, entry.status)
		}
	}
	if got := h.Get(h.Path("guestbook")); !strings.Contains(got, "<ul>\n  <li>&lt;script&gt;&amp;</li>\n  <li>Zoë was here</li>\n") {
		t.Errorf("got %s, want both entries, escaped and the newest first", got)
	}

	wantBroadcast(t, h, publish(h, "chat", "python", "", harness.Files{"chat.py": `import oracle, requests
from flask import request

def main(ws, clients):
    assert request.headers["X-Fission-Function-Name"] == "chat"
    while (text := ws.receive()) is not None:
        for client in clients:
            client.send(text)
`}), 2)
}

func TestFissionsImagesFindTheirCodeAndTheirCallbacks(t *testing.T) {
	t.Parallel()
	jar := origintest.Zip(t, origintest.Files{"META-INF/MANIFEST.MF": "", "io/Hello.class": ""})
	for _, protocol := range []string{api.ProtocolV1, api.ProtocolV2} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			h.Pool("pool", harness.Fission, 2, func(d *appsv1.Deployment) { d.Spec.Template.Annotations[api.AnnotationProtocol] = protocol })

			file := publish(h, "file", "pool", "ignored", harness.Files{"hello.txt": "from a file"})
			for _, query := range []string{"?event=start", "?event=end"} {
				wantAnswer(t, h.Call(harness.Request{Path: file + query}), http.StatusOK, "from a file")
			}
			folder := publish(h, "folder", "pool", "main", harness.Files{"main": "from a folder", "other": "wrong"})
			wantAnswer(t, h.Call(harness.Request{Path: folder}), http.StatusOK, "from a folder")

			code := filepath.Join(t.TempDir(), "hello.jar")
			h.Must(os.WriteFile(code, jar, 0o600))
			h.Simmer("function", "create", "jar", "--env", "pool", "--code", code, "--handler", "io.Hello", "--route", h.Path("jar"))
			wantAnswer(t, h.Call(harness.Request{Path: h.Path("jar")}), http.StatusOK, string(jar))
		})
	}
}
