package sidecar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/source/archive"
)

type request struct{ Line, ContentType, Body string }

// A fakeImage is a runtime container with no loader.
type fakeImage struct {
	*httptest.Server
	requests chan request
}

func runImage(t *testing.T, l net.Listener, handler http.HandlerFunc) *fakeImage {
	image := &fakeImage{requests: make(chan request, 100)}
	image.Server = &httptest.Server{Listener: l, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		image.requests <- request{r.Method + " " + r.URL.Path, r.Header.Get("Content-Type"), string(must(io.ReadAll(r.Body)))}
		handler(w, r)
	})}}
	image.Start()
	t.Cleanup(image.Close)
	return image
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html") // As Flask does.
		w.WriteHeader(status)
		w.Write([]byte(body))
	}
}

// onSpecialize behaves as Fission's runtimes do before they have a function.
func onSpecialize(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/specialize") {
			handler(w, r)
		} else {
			http.Error(w, "no function yet", http.StatusInternalServerError)
		}
	}
}

// newFissionPod returns a spare pod whose image has no requests on record.
func newFissionPod(t *testing.T, cfg Config, handler http.HandlerFunc) (*pod, *fakeImage) {
	image := runImage(t, listen(), handler)
	cfg.RuntimePort = portOf(image.Listener)
	p := newPod(t, cfg)
	p.await(spare)
	<-image.requests
	return p, image
}

func newServingFissionPod(t *testing.T, cfg Config) (*pod, *fakeImage) {
	p, image := newFissionPod(t, cfg, onSpecialize(reply(http.StatusOK, "")))
	p.claim(hello())
	p.await(serving)
	<-image.requests
	return p, image
}

func TestVersion2IsAlwaysSentEveryField(t *testing.T) {
	for _, handler := range []string{"", `a"b.main`} {
		p, image := newFissionPod(t, Config{}, onSpecialize(reply(http.StatusOK, "")))
		req := hello()
		req.Handler = handler
		p.claim(req)
		p.await(serving)

		got := <-image.requests
		var body map[string]any
		check(json.Unmarshal([]byte(got.Body), &body))
		want := map[string]any{
			"filepath": p.shared("deployarchive"), "functionName": handler, "url": "", "envVersion": 2.0,
			"FunctionMetadata": map[string]any{"name": "hello", "namespace": "shop", "uid": "uid-1"},
		}
		if diff := cmp.Diff(want, body); diff != "" || got.Line != "POST /v2/specialize" || got.ContentType != "application/json" {
			t.Errorf("got %+v, body (-want +got):\n%s", got, diff)
		}
	}
}

func TestVersion1FindsItsCodeAtUser(t *testing.T) {
	p, image := newFissionPod(t, Config{Protocol: api.ProtocolV1}, onSpecialize(reply(http.StatusOK, "")))
	p.claim(hello())
	p.await(serving)
	if diff := cmp.Diff(request{"POST /specialize", "text/plain", ""}, <-image.requests); diff != "" {
		t.Errorf("request (-want +got):\n%s", diff)
	}
	p.wantFile("user", "code")
}

func TestCodeLandsAsFissionsRuntimesExpect(t *testing.T) {
	jar := zipped("META-INF/MANIFEST.MF", "Manifest-Version: 1.0", "Hello.class", "")
	for name, tc := range map[string]struct {
		source        *rpc.Source
		path, content string
	}{
		"one file":          {files("lib/hello.js", "js"), "deployarchive", "js"},
		"two files":         {files("a.py", "a", "b.py", "b"), "deployarchive/b.py", "b"},
		"a zip of one file": {zipped("hello.py", "py"), "deployarchive/hello.py", "py"},
		"not a zip":         {&rpc.Source{Archive: []byte("\x7fELF")}, "deployarchive", "\x7fELF"},
		"a JAR":             {jar, "deployarchive", string(jar.GetArchive())},
		"a vendored JAR":    {zipped("a.rb", "rb", "lib/META-INF/MANIFEST.MF", ""), "deployarchive/a.rb", "rb"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newFissionPod(t, Config{}, onSpecialize(reply(http.StatusOK, "")))
			req := hello()
			req.Source = tc.source
			p.claim(req)
			p.await(serving)
			p.wantFile(tc.path, tc.content)
		})
	}
}

func TestALoneFileLeavesItsZipWhereAFolderWouldNotLoad(t *testing.T) {
	var program bytes.Buffer
	check(archive.Pack(&program, fstest.MapFS{"hello.sh": {Data: []byte("code"), Mode: 0o755}}, nil))
	for name, tc := range map[string]struct {
		protocol, handler string
		source            *rpc.Source
		path              string
	}{
		"version 1":            {api.ProtocolV1, "", zipped("hello.pl", "code"), "user"},
		"version 1, two files": {api.ProtocolV1, "", zipped("index.js", "code", "b.js", ""), "user/index.js"},
		"a JAR":                {api.ProtocolV2, "io.Hello", zipped("hello.jar", "code"), "deployarchive"},
		"a program":            {api.ProtocolV2, "", &rpc.Source{Archive: program.Bytes()}, "deployarchive"},
		"a named program":      {api.ProtocolV2, "hello.sh", &rpc.Source{Archive: program.Bytes()}, "deployarchive/hello.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newFissionPod(t, Config{Protocol: tc.protocol}, onSpecialize(reply(http.StatusOK, "")))
			req := hello()
			req.Handler, req.Source = tc.handler, tc.source
			p.claim(req)
			p.await(serving)
			p.wantFile(tc.path, "code")
		})
	}
}

func TestAnyStatusBelow300IsALoad(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		onSpecialize(reply(http.StatusOK, "Done")),
		onSpecialize(reply(http.StatusCreated, "")),
		onSpecialize(reply(http.StatusAccepted, "")),
		reply(http.StatusOK, ""),
		onSpecialize(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProcessing) }),
	} {
		p, _ := newFissionPod(t, Config{}, handler)
		p.claim(hello())
		p.await(serving)
	}
}

func TestTheRuntimesMessageIsForTheOwnerOnly(t *testing.T) {
	// Like Flask, this image has the same page for every error.
	p, _ := newFissionPod(t, Config{}, reply(http.StatusInternalServerError, "<html>password = \xff"+strings.Repeat("x", 1<<20)))
	p.claim(hello())
	got := p.awaitFailure(api.ReasonLoadFailed, "HTTP 500")
	if strings.Contains(got.GetSummary(), "password") || !strings.HasPrefix(got.GetDetail(), "<html>password = ") || len(got.GetDetail()) > 4<<10 {
		t.Errorf("summary %q, detail of %d bytes %.50q", got.GetSummary(), len(got.GetDetail()), got.GetDetail())
	}
}

func sayRaw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		check(err)
		defer conn.Close()
		must(io.WriteString(conn, text))
	}
}

func TestAnOrdinaryServerIsAProtocolMismatch(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"404":           http.NotFound,
		"405":           reply(http.StatusMethodNotAllowed, ""),
		"501":           reply(http.StatusNotImplemented, ""),
		"CSRF check":    reply(http.StatusForbidden, ""),
		"login page":    http.RedirectHandler("/login", http.StatusFound).ServeHTTP,
		"HTML page":     onSpecialize(reply(http.StatusOK, "\n<!DOCTYPE html><title>Shop</title>")),
		"always OK":     reply(http.StatusOK, `{"ok":true}`),
		"echo":          func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "Hello from ", r.URL.Path) },
		"HTTPS only":    reply(http.StatusBadRequest, "Client sent an HTTP request to an HTTPS server."),
		"not HTTP":      sayRaw("-ERR unknown command\r\n"),
		"only hangs up": sayRaw(""),
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newFissionPod(t, Config{}, handler)
			p.claim(hello())
			p.awaitFailure(api.ReasonProtocolMismatch, "simmer.dev/runtime: python, node or exec")
			p.awaitFailure(api.ReasonProtocolMismatch, "simmer.dev/protocol: v1")
		})
	}
}

func TestARuntimeThatCrashesInTheLoadIsNoMismatch(t *testing.T) {
	p, image := newFissionPod(t, Config{}, onSpecialize(sayRaw("")))
	p.claim(hello())
	p.awaitFailure(api.ReasonRuntimeExited, "while loading")
	if len(image.requests) != 1 {
		t.Errorf("specialize was sent %d times", len(image.requests))
	}
}

func neverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestASlowSpecializeTimesOut(t *testing.T) {
	p, _ := newFissionPod(t, Config{}, onSpecialize(neverAnswer))
	req := hello()
	req.Claim.LoadTimeout = durationpb.New(50 * time.Millisecond)
	p.claim(req)
	p.awaitFailure(api.ReasonLoadTimeout, "spec.loadTimeout")
}

func TestARestartMidSpecializeInterruptsIt(t *testing.T) {
	p, image := newFissionPod(t, Config{}, onSpecialize(neverAnswer))
	p.claim(hello())
	<-image.requests
	p.restart()
	p.awaitFailure(api.ReasonLoadInterrupted, "restarted while")
}

func TestARestartWhileServingSendsTheRuntimeNothing(t *testing.T) {
	p, image := newServingFissionPod(t, Config{})
	p.restart()
	p.await(serving)
	p.stop()
	image.Close()
	if len(image.requests) > 0 {
		t.Errorf("the loaded runtime was sent %v", <-image.requests)
	}
	p.start()
	p.awaitFailure(api.ReasonRuntimeExited, "after loading")
}

func TestAPodIsSpareOnlyWhileItsRuntimeListens(t *testing.T) {
	t.Parallel()
	p, image := newFissionPod(t, Config{}, http.NotFound)
	image.Close()
	p.await(starting)
	runImage(t, must(net.Listen("tcp", image.Listener.Addr().String())), onSpecialize(reply(http.StatusOK, "")))
	p.await(spare)
	p.claim(hello())
	p.await(serving)
}

func TestARuntimeThatStopsListeningHasExited(t *testing.T) {
	t.Parallel()
	p, image := newServingFissionPod(t, Config{})
	image.Close()
	p.awaitFailure(api.ReasonRuntimeExited, "after loading")
}

func TestAFissionRuntimeIsAlwaysRetiredAndDrainsWhenQuiet(t *testing.T) {
	p, _ := newServingFissionPod(t, Config{})
	if !p.retire() {
		t.Error("the runtime was not retired")
	}
	p.restart()
	p.await(retired)
	if got := get(p.cfg.Hooks.Addr().String(), "/drain"); got != http.StatusOK {
		t.Errorf("/drain gave %d", got)
	}
}

func TestWebSocketEventsAreAcknowledgedIfThePortIsFree(t *testing.T) {
	taken := listen()
	address := taken.Addr().String()
	newServingFissionPod(t, Config{CallbackAddress: address})
	taken.Close()

	newServingFissionPod(t, Config{CallbackAddress: address})
	for path, want := range map[string]int{"/wsevent/start": http.StatusOK, "/wsevent/end": http.StatusOK, "/fetch": http.StatusNotFound} {
		if got := get(address, path); got != want {
			t.Errorf("%s gave %d, want %d", path, got, want)
		}
	}
}
