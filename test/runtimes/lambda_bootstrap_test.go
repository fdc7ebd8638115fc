package runtimes_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/lambdaapps"
)

const (
	shellStart = `#!/bin/sh
api=http://$AWS_LAMBDA_RUNTIME_API/2018-06-01/runtime
ask() { curl --silent --noproxy '*' "$@"; }
next() {
  ask --dump-header "head$$" --output "event$$" "$api/invocation/next"
  id=$(sed -n 's/^Lambda-Runtime-Aws-Request-Id: \(.*\)\r/\1/p' "head$$")
}
answer() { ask --output /dev/null "$api/invocation/$id/response" "$@"; }
`
	// shellRuntime answers with text, as the runtime in Lambda's tutorial does.
	shellRuntime = shellStart + `while next; do
  printf 'unended'
  answer --data "$_HANDLER $* at ${AWS_LAMBDA_RUNTIME_API%:*}"
done
`
)

func TestBootstrapRunsInAnyPool(t *testing.T) {
	forEach(t, lambdas, func(t *testing.T, img image) {
		p := start(t, img)
		p.load(files{"bootstrap": "\ufeff" + strings.ReplaceAll(shellRuntime, "\n", "\r\n")}, message{"handler": "function.handler"})
		contains(t, "the entry", p.expectLoaded(), "bootstrap, with the interface lambda,")
		r := p.get("/").is(http.StatusOK, "function.handler  at 127.0.0.1")
		equal(t, "the type", r.Header.Get("Content-Type"), "text/plain; charset=utf-8")
		p.awaitLog("[" + requestID + "] unended\n")
		p.terminate()
		p.expectCleanExit()
	})
}

func TestCommandIsALambdaRuntime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, files{"runtime": shellRuntime})
	p := serve(t, bootstrap, nil, message{
		"dir": "", "interface": api.InterfaceLambda, "handler": "app.handler", "command": []string{"sh", filepath.Join(dir, "runtime"), "$(_HANDLER)"},
	})
	p.get("/").is(http.StatusOK, "app.handler app.handler at 127.0.0.1")
}

func TestBootstrapThatDoesNotLoad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script  string
		reason  api.Reason
		summary string
	}{
		"an exit": {`echo secret cause; exit 3`, api.ReasonLoadFailed, "exited with status 3 before it asked for a call"},
		"an init error, and no exit": {
			`ask "$api/init/error" --data '{"errorType": "KeyError", "errorMessage": "secret cause"}'; next`, api.ReasonLoadFailed, "reported an error",
		},
		"a missing handler": {
			`ask "$api/init/error" --header 'Lambda-Runtime-Function-Error-Type: Runtime.HandlerNotFound' --data 'secret cause'; exit 1`,
			api.ReasonHandlerNotFound, "does not find the handler",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, bootstrap)
			p.load(files{"bootstrap": shellStart + c.script}, nil)
			got := p.outcome()
			equal(t, "the outcome", []any{got["type"], got["reason"]}, []any{"failed", string(c.reason)})
			contains(t, "the summary", got["summary"].(string), c.summary)
			lacks(t, "the summary", got["summary"].(string), "secret")
			contains(t, "the detail", got["detail"].(string), "secret cause")
		})
	}
	t.Run("no poll", func(t *testing.T) {
		t.Parallel()
		p := start(t, bootstrap)
		p.load(files{"bootstrap": "#!/bin/sh\nexec sleep 60"}, nil)
		contains(t, "the report", fmt.Sprint(p.receive()), "waiting", "AWS_LAMBDA_RUNTIME_API")
		p.terminate()
		p.expectCleanExit()
	})
}

func TestBootstrapHasAProcessForEachConcurrentCall(t *testing.T) {
	t.Parallel()
	p := serve(t, bootstrap, lambdaProbe(t, bootstrap), message{"env": message{"TMPDIR": t.TempDir()}})
	calls := []*conn{p.connect().send("POST /wait", "0"), p.connect().send("POST /wait", "1"), p.connect().send("POST /wait", "2")}
	p.awaitEntries(3)
	p.openGate()
	processes, folders := map[int]bool{}, map[string]bool{}
	for i, c := range calls {
		got := decode[waited](t, c.reply().body)
		equal(t, "the answer", got.Body, fmt.Sprint(i))
		processes[got.PID], folders[got.Tmp] = true, true
	}
	// Calls that follow each other need no more, however soon they come.
	for range 100 {
		processes[decode[waited](t, calls[0].call("GET /wait", "").body).PID] = true
	}
	equal(t, "the processes and their temporary folders", []int{len(processes), len(folders)}, []int{3, 3})

	must(t, os.Remove(filepath.Join(p.codeDir, "gate")))
	calls[0].send("GET /wait", "")
	p.awaitEntries(104)
	p.terminate()
	p.openGate()
	equal(t, "the status of the last call", calls[0].reply().StatusCode, http.StatusOK)
	p.expectCleanExit()
	equal(t, "the processes that got SIGTERM", strings.Count(p.log(), "flushed"), 3)
}

func TestBootstrapStartsAgainAfterACrash(t *testing.T) {
	t.Parallel()
	p := serve(t, bootstrap, lambdaProbe(t, bootstrap), nil)
	c := p.connect()
	for range 3 {
		c.call("GET /panic", "").isError(http.StatusInternalServerError, api.ReasonFunctionError)
		c.call("POST /size", "abc").is(http.StatusOK, "3")
	}

	p = serve(t, bootstrap, files{"bootstrap": shellStart + `[ ! -e crashed ] || exit 4; next; : >crashed; exit 3`}, nil)
	p.get("/").isError(http.StatusInternalServerError, api.ReasonFunctionError)
	p.awaitLog("request " + requestID + " failed: bootstrap: exited with status 3")
	p.get("/").isError(http.StatusInternalServerError, api.ReasonFunctionError)
	p.awaitLog("did not start again: exited with status 4")
}

func TestRuntimeAPI(t *testing.T) {
	t.Parallel()
	p := serve(t, bootstrap, files{"bootstrap": shellStart + `status() { ask --output /dev/null --write-out '%{http_code} ' "$@"; }
ask --max-time 0.2 "$api/invocation/next"
refusals=$(status --data x "$api/invocation/other/response"; status --data x "$api/init/error"; status "$api/other")
echo "gave up a poll"
next
answer --data "$refusals"
echo "again $(status --data x "$api/invocation/$id/response")"
next
printf streamed | answer --upload-file - --request POST --header 'Lambda-Runtime-Function-Response-Mode: streaming' --header 'Content-Type: text/csv'
next
ask "$api/invocation/$id/error" --data '{"errorMessage": "the cause"}'
next
`}, nil)
	p.awaitLog("gave up a poll")
	p.get("/").is(http.StatusOK, "400 403 404 ")
	p.awaitLog("again 400")
	r := p.get("/").is(http.StatusOK, "streamed")
	equal(t, "the stream", []any{r.Header.Get("Content-Type"), r.ContentLength}, []any{"text/csv", int64(-1)})
	p.get("/").isError(http.StatusInternalServerError, api.ReasonFunctionError)
	p.awaitLog(`reported {"errorMessage": "the cause"}`)
}

func TestGoProgramOfTheFirstFormatGetsIt(t *testing.T) {
	t.Parallel()
	p := start(t, bootstrap)
	p.load(files{"bootstrap": string(lambdaapps.Bootstrap(t, "hello"))}, nil)
	contains(t, "the entry", p.expectLoaded(), "with the interface lambda-v1", "APIGatewayProxyRequest")
	p.connect().call("GET /a", "", "Cookie: name=Ada").is(http.StatusOK, "Hello, Ada, from hello at /a")
	p.get("/?name=Ada&name=Grace").is(http.StatusOK, "Hello, Grace, from hello at /")
}
