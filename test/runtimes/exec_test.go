package runtimes_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"simmer.dev/simmer/api"
)

const (
	shOK    = "#!/bin/sh\nprintf ok\n"
	shWrong = "#!/bin/sh\nexit 1\n"
	// shEval runs the request's body.
	shEval = `eval "$(cat)"`
)

var bare = execImage("")

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestExecRunsTheProgramHoweverItWasSaved(t *testing.T) {
	testLoads(t, bare, map[string]loadCase{
		"only file":          {"", files{"hello": "printf ok", "._hello": "\x00"}},
		"only program":       {"", files{"hello": shOK, "build.sh": shWrong, "mvnw": shWrong, "artisan": shWrong, "data.txt": ""}},
		"usual name":         {"", files{"main.sh": shOK, "a.sh": shWrong}},
		"beside a bootstrap": {"", files{"main.sh": shOK, "bootstrap": shWrong}},
		"named":              {"./bin/héllo 1.sh", files{"bin/héllo 1.sh": shOK, "main.sh": shWrong}},
		"BOM and CRLF":       {"", files{"f": "\ufeff" + crlf("#!/bin/sh -e\nif true; then\n printf ok\nfi\n")}},
		"no #!, CRLF":        {"", files{"f.sh": crlf("x=ok\nprintf $x\n")}},
		"through env":        {"", files{"f": "#! /usr/bin/env python3\nprint('ok', end='')"}},
		"env with arguments": {"", files{"f": "#!/usr/bin/env -S sh -e -u\ncase $- in *u*) printf ok; esac"}},
		"env with a setting": {"", files{"f": "#!/usr/bin/env -S X=ok sh\nprintf $X"}},
		"moved interpreter":  {"", files{"f": "#!/opt/elsewhere/sh\nprintf ok"}},
		"binary payload":     {"", files{"f": "#!/bin/sh\n[ $(tail -n 1 $0 | wc -c) = 3 ] && printf ok; exit\n\x00\r\n"}},
		"helpers": {"", files{
			"main.sh": ". lib/words.sh; helper", "lib/words.sh": crlf("export WORD=ok\n"), "helper": crlf("#!/bin/sh\nprintf $WORD\n"),
		}},
	})
}

// elfFor returns the headers of a 64-bit executable that asks for a dynamic linker.
func elfFor(arch, linker string) string {
	const headerSize, segmentSize, interp = 64, 56, 3
	file := make([]byte, headerSize+segmentSize)
	copy(file, "\x7fELF\x02\x01\x01")
	for offset, value := range map[int]int{
		16: 2, 18: map[string]int{"amd64": 62, "arm64": 183, "riscv64": 243}[arch], 20: 1, 24: 1, 32: headerSize, 54: segmentSize, 56: 1,
		headerSize: interp, headerSize + 8: len(file), headerSize + 32: len(linker),
	} {
		binary.LittleEndian.PutUint16(file[offset:], uint16(value))
	}
	return string(file) + linker
}

func TestExecSaysWhyAProgramCannotRun(t *testing.T) {
	t.Parallel()
	const (
		syntax, handler = api.ReasonSyntaxError, api.ReasonHandlerNotFound
		module, failed  = api.ReasonModuleNotFound, api.ReasonLoadFailed
	)
	for name, c := range map[string]loadFailure{
		"no such file":       {bare, "cgi:helo", files{"hello": shOK}, handler, "'helo'|server:FILE", "hello"},
		"outside the source": {bare, "/bin/sh", files{"hello": shOK}, handler, "'/bin/sh'", "hello"},
		"several programs":   {bare, "", files{"a.sh": shOK, "b.sh": shOK}, handler, "set the handler", "a.sh, b.sh"},
		"no interpreter":     {bare, "", files{"f": "#!/bin/fancysh secret"}, module, "f:1|fancysh|use an image", "/bin/fancysh"},
		"none through env":   {bare, "", files{"f": "#!/usr/bin/env fancysh\r\n"}, module, "interpreter fancysh,", ""},
		"Python without #!":  {bare, "", files{"f.py": "print('secret')"}, syntax, "f.py:1|#!", ""},
		"source code":        {bare, "", files{"main.go": "package secret"}, failed, "main.go|build it for linux/", ""},
		"UTF-16":             {bare, "", files{"f.sh": "\xff\xfex\x00"}, failed, "f.sh|UTF-8", ""},
		"other architecture": {bare, "", files{"app": elfFor("riscv64", "")}, failed, "app is built for riscv64|linux/" + runtime.GOARCH, ""},
		"dynamically linked": {bare, "", files{"app": elfFor(runtime.GOARCH, "/lib/ld-x.so\x00")}, module, "needs /lib/ld-x.so,|CGO_ENABLED=0", ""},
		"truncated":          {bare, "", files{"app": "\x7fELF\x02"}, failed, "incomplete", "EOF"},
		"macOS":              {bare, "", files{"app": "\xcf\xfa\xed\xfe\x00"}, failed, "macOS|linux/", ""},
		"Windows":            {bare, "", files{"app.exe": "MZ\x90\x00"}, failed, "Windows|linux/", ""},
		"data":               {bare, "", files{"a.png": "\x89PNG\x00"}, failed, "neither a script", ""},
		"server fails":       {bare, "server:f", files{"f": "yes é | head -c 9000 >&2; echo $0 secret >&2; exit 4"}, failed, "status 4|$PORT", "f secret"},
		"server detaches":    {bare, "server:", files{"f": "sleep 100 &"}, failed, "status 0|foreground", ""},
	} {
		t.Run(name, c.check)
	}
}

func TestExecOutputIsTheBodyAsInFission(t *testing.T) {
	t.Parallel()
	p := serve(t, bare, files{"f.sh": shEval}, nil)
	checkResults(t, p, []result{
		{`echo é; echo aside >&2`, 200, nodeText, "é\n"},
		{`printf 'Status: 404\n\nx'`, 200, nodeText, "Status: 404\n\nx"},
		{`printf '<html>'`, 200, html, "<html>"},
		{`printf '\0\377'`, 200, anyBytes, "\x00\xff"},
		{`true`, 200, "", ""},
		{`sleep 100 & printf left`, 200, nodeText, "left"},
		{expression: `exit 3`, status: failure},
		{expression: `printf half; exit 4`, status: failure},
		{expression: `kill -SEGV $$`, status: failure},
	})
	contains(t, "the log", p.log(), "aside\n", "f.sh: exited with status 3", "segmentation fault")
}

func TestExecStreamsInBothDirections(t *testing.T) {
	t.Parallel()
	c := serve(t, bare, files{"f.sh": "cat"}, nil).connect()
	c.send("POST /", "", "Transfer-Encoding: chunked").write(chunked("one"))
	r := c.head().next("one")
	c.write(chunked("two", ""))
	r.rest().is(200, "two")
}

func TestCGIProgramSetsItsStatusAndHeaders(t *testing.T) {
	t.Parallel()
	p := serve(t, perCall, files{"f.sh": shEval}, nil)
	checkResults(t, p, []result{
		{`printf 'Status: 404 Not Found\r\ncontent-type: a/b\r\n\r\nx'`, 404, "a/b", "x"},
		{`printf 'Location: /there\n\n'`, 302, "", ""},
		{`printf 'Status: 204\n\nx'`, 204, "", ""},
		{`printf 'Content-Length: 0\n\nx'`, 200, "", ""},
		{`printf 'Transfer-Encoding: gzip\nConnection: close\n\nx'`, 200, nodeText, "x"},
		{expression: `printf 'Status: 204\n\n'; sleep 0.3; exit 1`, status: failure},
		{expression: `printf 'Content-Length: 0\n\n'; exit 1`, status: failure},
		{expression: `echo hello world`, status: failure},
		{expression: `echo A: b`, status: failure},
		{expression: `printf 'A: b\rC: d\n\n'`, status: failure},
		{expression: `printf 'Status: 101\n\n'`, status: failure},
		{expression: `printf 'Content-Length: many\n\n'`, status: failure},
		{expression: `yes A: b`, status: failure},
		{expression: `cat /dev/zero`, status: failure},
	})
	contains(t, "the log", p.log(), `wrote "hello world", which is not a header`, "an empty line", "128 KiB")
	r := p.connect().call("POST /", `printf 'Set-Cookie: a=1\nSet-Cookie: b=日\n\n'`)
	equal(t, "the cookies", r.Header["Set-Cookie"], []string{"a=1", "b=日"})

	for _, script := range []string{`printf 'Content-Length: 2\n\nlong'`, `printf 'Content-Length: 2\nContent-Type: text/event-stream\n\nok'; exit 1`} {
		if _, err := io.ReadAll(p.connect().send("POST /", script).head().Body); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: the response ended with %v, want it cut short", script, err)
		}
	}
}

func TestExecPassesTheRequestInVariables(t *testing.T) {
	t.Parallel()
	// A shell would drop the names with dashes.
	p := serve(t, bare, files{"f": "#!/usr/bin/env -S cat /proc/self/environ\n"}, message{"env": files{"HTTP_TIMEOUT": "5"}})
	c := p.connect()
	r := c.call("PUT /a%20b?q=$(x)&r", "body", "Content-Type: a/b", "X-Simmer-Params: userID=Zo%C3%AB+%26+co", "X-Many: 1", "x-many: 2",
		"Cookie: a=1", "Cookie: b=2", "Proxy: evil", "Timeout: 9", "X_User: root")
	got := slices.DeleteFunc(strings.Split(r.body, "\x00"), func(pair string) bool {
		return slices.Contains(testEnv, pair) || strings.HasPrefix(pair, "#!")
	})
	slices.Sort(got)
	equal(t, "the variables", got, []string{
		"CONTENT_LENGTH=4", "CONTENT_TYPE=a/b", "GATEWAY_INTERFACE=CGI/1.1",
		"HTTP_CONTENT-LENGTH=4", "HTTP_CONTENT-TYPE=a/b", "HTTP_CONTENT_LENGTH=4", "HTTP_CONTENT_TYPE=a/b", "HTTP_COOKIE=a=1; b=2",
		"HTTP_HOST=example.com", "HTTP_TIMEOUT=5", "HTTP_X-FISSION-REQUEST-ID=" + requestID, "HTTP_X-MANY=1",
		"HTTP_X_FISSION_REQUEST_ID=" + requestID, "HTTP_X_MANY=1, 2", "PARAM_userID=Zoë & co",
		"PATH=" + os.Getenv("PATH") + ":" + p.codeDir, "PATH_INFO=/a b", "PWD=" + p.codeDir, "QUERY_STRING=q=$(x)&r", "REMOTE_ADDR=127.0.0.1",
		"REQUEST_ID=" + requestID, "REQUEST_METHOD=PUT", "REQUEST_URI=/a%20b?q=$(x)&r", "SCRIPT_NAME=", "SERVER_NAME=example.com", "SERVER_PROTOCOL=HTTP/1.1",
	})
	c.call("GET /%00", "").isError(http.StatusBadRequest, api.ReasonBadRequest)
}

// awaitGone waits until the process whose number a function wrote to file is not even a zombie.
func (p *pod) awaitGone(file string) {
	p.t.Helper()
	pid, err := os.ReadFile(filepath.Join(p.codeDir, file))
	must(p.t, err)
	eventually(p.t, "the process in "+file+" is gone", func() bool {
		_, err := os.Stat("/proc/" + strings.TrimSpace(string(pid)))
		return err != nil
	})
}

func TestExecKillsTheTreeOfACallThatNobodyAwaits(t *testing.T) {
	t.Parallel()
	source := files{"f.sh": `trap '' TERM; setsid sleep 100 & echo $! >child; echo entered >&2; wait`}
	t.Run("the caller leaves", func(t *testing.T) {
		t.Parallel()
		p := serve(t, bare, source, message{"concurrency": 1})
		c := p.connect().send("GET /", "")
		p.awaitLog("entered")
		must(t, c.CloseWrite())
		c.reply() // The router holds the slot until this.
		p.awaitGone("child")
		equal(t, "retired with no call left", p.retire(0), true)
		lacks(t, "the log", p.log(), "failed")
	})
	t.Run("the router falls silent", func(t *testing.T) {
		t.Parallel()
		p := serve(t, bare, source, message{"timeoutMs": 1000})
		p.connect().send("GET /", "")
		p.awaitLog("entered")
		p.expect(message{"type": "retired", "cause": "stuck"})
		p.awaitGone("child")
	})
}

func TestExecReapsOrphans(t *testing.T) {
	t.Parallel()
	p := serve(t, bare, files{"f.sh": shEval}, nil)
	c := p.connect()
	c.call("POST /", `setsid sh -c 'echo $$ >daemon; until [ -e gate ]; do sleep 0.01; done' >/dev/null &
until [ -s daemon ]; do sleep 0.01; done`).is(200, "")
	c.call("POST /", `grep -q "^PPid:.$PPID$" /proc/$(cat daemon)/status && printf ok`).isOK()
	p.openGate()
	p.awaitGone("daemon")
}

func TestServerGetsTheRequestAsItWasSent(t *testing.T) {
	t.Parallel()
	r := serveProbe(t, server, message{"env": files{"PORT": "tcp://db:5432"}}).connect().
		call("PROPFIND /inspect//a%2Fb?q=%26;x", "", "X-Simmer-Params: a=b", "X-Many: 1", "X-Many: 2").
		is(http.StatusCreated, "PROPFIND example.com/inspect//a%2Fb?q=%26;x map[X-Fission-Request-Id:["+requestID+"] X-Many:[1 2]]")
	equal(t, "the cookies and the trailer", []any{r.Header["Set-Cookie"], r.Trailer.Get("X-Sum")}, []any{[]string{"a=1", "b=2"}, "7"})
}

func TestServersWebSocketTakesNoSlot(t *testing.T) {
	t.Parallel()
	p := serveProbe(t, server, message{"concurrency": 1, "timeoutMs": 1000})
	dropped, kept := p.openSocket(), p.openSocket()
	equal(t, "the status of a call beside them", p.get("/").StatusCode, http.StatusOK)
	must(t, dropped.CloseNow())
	equal(t, "retired with a socket open", p.retire(0), false)

	kept.hear("welcome")
	p.terminate()
	kept.say("é")
	kept.hear("é")
	must(t, kept.Close(websocket.StatusNormalClosure, ""))
	p.expectCleanExit()
}

func TestServersExitIsTheLoaders(t *testing.T) {
	t.Parallel()
	p := serveProbe(t, server, nil)
	idle := p.connect()
	p.get("/exit").isError(failure, api.ReasonFunctionError)
	idle.reply().isNotRun("retired")
	must(t, p.control.SetReadDeadline(time.Now().Add(waitTimeout)))
	if err := p.messages.Decode(&message{}); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want the connection to end with no word of retiring", err)
	}
	<-p.exited
	equal(t, "the exit code", p.process.ProcessState.ExitCode(), 1)
	contains(t, "the log", p.log(), "the server probe.sh exited with status 3")
}

func TestServerIsToldToStopAndCannotRefuse(t *testing.T) {
	t.Parallel()
	p := serve(t, server, files{"f.sh": `trap 'echo told' TERM; echo $$ >pid; "$TEST_BINARY" probe-server & while :; do sleep 0.01; done`}, nil)
	p.terminate()
	p.expectCleanExit()
	contains(t, "the log", p.log(), "told")
	p.awaitGone("pid")
}

func TestServerThatNeverListensDoesNotDelayTermination(t *testing.T) {
	t.Parallel()
	p := start(t, server)
	p.load(files{"f.sh": "echo starting; sleep 100"}, nil)
	p.awaitLog("starting")
	p.terminate()
	p.expectCleanExit()
}
