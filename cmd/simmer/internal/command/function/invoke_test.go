package function_test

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
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

// withRouter gives the function hello the routes, or else /hello, and a router.
func withRouter(t *testing.T, router http.HandlerFunc, routes ...v1alpha1.RouteSpec) *commandtest.Fixture {
	f := commandtest.New(t, commandtest.NewFunction("hello"))
	if routes == nil {
		routes = []v1alpha1.RouteSpec{{Path: "/hello"}}
	}
	for i, spec := range routes {
		spec.Function = "hello"
		f.Must(f.Store.Create(t.Context(), commandtest.NewRoute(fmt.Sprint("r", i), spec)))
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
	f.Write("body.json", "[1]")
	f.Stdin = "piped"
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
		f.Run(0, "fn invoke hello", args...).Prints(want)
	}
}

func TestInvokeSendsNothingThatWouldMissTheFunction(t *testing.T) {
	f := withRouter(t, func(http.ResponseWriter, *http.Request) { t.Error("the router was called") },
		v1alpha1.RouteSpec{Path: "/users/{id}", Methods: []string{"GET"}})
	f.Run(clierr.ExitFailure, "fn invoke hello").Says("route r0 (GET /users/{id}) has parameters", "--path")
	f.Run(clierr.ExitFailure, "fn invoke hello --path /users/1/posts").Says("does not match /users/1/posts")
	f.Run(clierr.ExitFailure, "fn invoke hello --path /users/1 -X POST").Says("does not allow POST")
	f.Run(clierr.ExitFailure, "fn invoke hello --path /users/1 -d @missing").Says("read --data")
	f.Run(clierr.ExitUsage, "fn invoke hello --path /users/1 --router ftp://x").Says("not a URL")
	f.Run(clierr.ExitUsage, "fn invoke hello -H", "A: b\r\nC: d").Says("one line")
	f.Run(clierr.ExitFailure, "fn invoke helo").Says(`no function "helo"`)

	route := commandtest.Stored[v1alpha1.Route](f, "r0")
	commandtest.SetReady(route, api.ReasonRouteConflict, "taken")
	f.Must(f.Store.Update(t.Context(), route))
	f.Run(clierr.ExitFailure, "fn invoke hello --path /users/1").Says("RouteConflict: taken", "--direct")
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
	f.Stdout = stdout
	f.Run(0, "fn invoke hello").Prints("one", "after one")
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
	if got := f.Run(clierr.ExitFunctionError, "fn invoke hello").Says("answered 418").Stdout; got != body {
		t.Errorf("got %q, want %q", got, body)
	}
	if got := f.Run(0, "fn invoke hello -X POST -i").Stdout; !strings.HasPrefix(got, "HTTP/1.1 303") || !strings.Contains(got, "Location: /elsewhere\n") {
		t.Errorf("got %q, want the redirect itself", got)
	}
}

func TestBrokenResponseFailsTheCommand(t *testing.T) {
	withRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "half")
	}).Run(clierr.ExitFailure, "fn invoke hello").Prints("half").Says("broke off")
}

func TestPlatformErrorIsFollowedByTheStatusThatCatchesUp(t *testing.T) {
	f := withRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(api.HeaderError, "SyntaxError")
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprint(w, `{"reason": "SyntaxError", "message": "hello.py:2 \u001b[2J", "requestId": "abc123"}`)
	})
	f.Prepare = func(a *cli.App) { a.StatusLag = time.Minute }
	commandtest.Reporting[*v1alpha1.Function](f, "print 'hi'", api.ReasonReady, api.ReasonReady, api.ReasonSyntaxError)
	f.Run(clierr.ExitPlatformError, "fn invoke hello").Prints().
		Says("SyntaxError (HTTP 502): hello.py:2 ␛[2J", "Request ID: abc123", "Status of function hello: SyntaxError: print 'hi'")
}
