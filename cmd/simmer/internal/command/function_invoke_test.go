package command

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// withRouter gives the function hello the routes, or else /hello, and a router.
func withRouter(t *testing.T, router http.HandlerFunc, routes ...v1alpha1.RouteSpec) *fixture {
	f := newFixture(t, newFunction("hello"))
	if routes == nil {
		routes = []v1alpha1.RouteSpec{{Path: "/hello"}}
	}
	for i, spec := range routes {
		spec.Function = "hello"
		f.must(f.store.Create(t.Context(), newRoute(fmt.Sprint("r", i), spec)))
	}
	server := httptest.NewServer(router)
	t.Cleanup(server.Close)
	t.Setenv("SIMMER_ROUTER", server.URL+"/")
	return f
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	host, _, _ := strings.Cut(r.Host, ":")
	fmt.Fprintln(w, r.Method, host+r.RequestURI, r.Header.Get("Content-Type"), r.Header.Get("X-Note"), string(body))
}

func TestInvokeShapesTheRequestToARoute(t *testing.T) {
	f := withRouter(t, echo,
		v1alpha1.RouteSpec{Path: "/users/{id:[^x]+}", Host: "api.example.com", Methods: []string{"PUT"}},
		v1alpha1.RouteSpec{Prefix: "/my files"})
	f.write("body.json", "[1]")
	f.stdin = "piped"
	for want, args := range map[string][]string{
		"GET 127.0.0.1/my%20files":                              nil,
		"GET 127.0.0.1/my%20files?a=b+%26+c%3D%23":              {"-q", "a=b & c=#"},
		"GET other.example/my%20files a, b":                     {"-H", "X-Note: a, b", "-H", "host: other.example"},
		"DELETE 127.0.0.1/my%20files/a?b=c%20d&e=f":             {"-X", "delete", "--path", "/my files/a?b=c d", "-q", "e=f"},
		"PUT api.example.com/users/a%2Fb":                       {"--path", "/users/a%2Fb"},
		`POST 127.0.0.1/my%20files application/json {"a":1}`:    {"-d", `{"a":1}`},
		"POST 127.0.0.1/my%20files application/json [1]":        {"-d", "@body.json"},
		"POST 127.0.0.1/my%20files text/csv piped":              {"-d", "@-", "-H", "Content-Type: text/csv"},
		"POST 127.0.0.1/my%20files text/plain; charset=utf-8 x": {"-d", "x"},
	} {
		f.run(0, "fn invoke hello", args...).prints(want)
	}
}

func TestInvokeSendsNothingThatWouldMissTheFunction(t *testing.T) {
	f := withRouter(t, func(http.ResponseWriter, *http.Request) { t.Error("the router was called") },
		v1alpha1.RouteSpec{Path: "/users/{id}", Methods: []string{"GET"}})
	f.run(exitFailure, "fn invoke hello").says("route r0 (GET /users/{id}) has parameters", "--path")
	f.run(exitFailure, "fn invoke hello --path /users/1/posts").says("does not match /users/1/posts")
	f.run(exitFailure, "fn invoke hello --path /users/1 -X POST").says("does not allow POST")
	f.run(exitFailure, "fn invoke hello --path /users/1 -d @missing").says("read --data")
	f.run(exitUsage, "fn invoke hello --path /users/1 --router ftp://x").says("not a URL")
	f.run(exitUsage, "fn invoke hello -H", "A: b\r\nC: d").says("one line")
	f.run(exitFailure, "fn invoke helo").says(`no function "helo"`)

	route := stored[v1alpha1.Route](f, "r0")
	setReady(route, api.ReasonRouteConflict, "taken")
	f.must(f.store.Update(t.Context(), route))
	f.run(exitFailure, "fn invoke hello --path /users/1").says("RouteConflict: taken", "--direct")
}

func TestInvokePrintsEachEventBeforeTheNextIsWritten(t *testing.T) {
	printed, stdout := io.Pipe()
	f := withRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "one")
		w.(http.Flusher).Flush()
		line, _ := bufio.NewReader(printed).ReadString('\n')
		go io.Copy(io.Discard, printed) //nolint:errcheck // It ends when the pipe is closed.
		fmt.Fprint(w, "after ", line)
	})
	defer stdout.Close()
	f.stdout = stdout
	f.run(0, "fn invoke hello").prints("one", "after one")
}

func TestFunctionsOwnAnswerPassesThrough(t *testing.T) {
	const body = "\x00\xff\x1b[0m\r\n"
	f := withRouter(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/elsewhere", http.StatusSeeOther)
			return
		}
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, body)
	})
	if got := f.run(exitFunctionError, "fn invoke hello").says("answered 418").stdout; got != body {
		t.Errorf("got %q, want %q", got, body)
	}
	if got := f.run(0, "fn invoke hello -X POST -i").stdout; !strings.HasPrefix(got, "HTTP/1.1 303") || !strings.Contains(got, "Location: /elsewhere\n") {
		t.Errorf("got %q, want the redirect itself", got)
	}
}

func TestBrokenResponseFailsTheCommand(t *testing.T) {
	withRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "half")
	}).run(exitFailure, "fn invoke hello").prints("half").says("broke off")
}

func TestPlatformErrorIsFollowedByTheStatusThatCatchesUp(t *testing.T) {
	f := withRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(api.HeaderError, "SyntaxError")
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprint(w, `{"reason": "SyntaxError", "message": "hello.py:2 \u001b[2J", "requestId": "abc123"}`)
	})
	f.prepare = func(a *app) { a.statusLag = time.Minute }
	reporting[*v1alpha1.Function](f, "print 'hi'", api.ReasonReady, api.ReasonReady, api.ReasonSyntaxError)
	f.run(exitPlatformError, "fn invoke hello").prints().
		says("SyntaxError (HTTP 502): hello.py:2 ␛[2J", "Request ID: abc123", "Status of function hello: SyntaxError: print 'hi'")
}
