package command

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestDevRefusesWhatItCannotStartAndCreatesNothing(t *testing.T) {
	f := newFixture(t)
	taken := httptest.NewServer(nil)
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Listener.Addr().String())

	f.run(exitFailure, "dev hello.py --port "+port).says("in use", "--port")
	f.run(exitUsage, "dev hello.py --port 70000").says("--port")
	f.run(exitUsage, "dev hello.py --port 0 --name Hello").says("--name", "lower-case")
	f.run(exitUsage, "dev hello.py --port 0 --git https://git.example/shop.git").says("--git")
	f.run(exitFailure, "dev hello --port 0").says("hello", "To name the function, use --name")
	f.run(exitFailure, "dev hello.py --port 0").says("no pool with the python runtime")

	var functions v1alpha1.FunctionList
	f.must(f.store.List(t.Context(), &functions))
	if len(functions.Items) > 0 {
		t.Errorf("dev created %s", functions.Items[0].Name)
	}
}

func TestDevForwardsOnlyCallsThatNameThisMachine(t *testing.T) {
	f := newFixture(t, newFunction("hello"))
	f.proxyToRouter()
	a := newApp(genericiooptions.NewTestIOStreamsDiscard())
	a.newClient, a.systemNamespace = f.newClient, "simmer-system"
	f.must(a.connect())
	listener, err := listenOnLoopback(t.Context(), 0)
	f.must(err)
	go func() { _ = a.forwardCalls(t.Context(), listener, "hello") }()

	for host, want := range map[string]string{
		"127.0.0.1:8080":         "200 {hello } GET /a%2Fb?c=1;d ",
		"shop.localhost":         "200 {hello } GET /a%2Fb?c=1;d ",
		"localhost.evil.example": "421 this port takes calls only for localhost and 127.0.0.1\n",
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listener.Addr().String()+"/a%2Fb?c=1;d", nil)
		f.must(err)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		f.must(err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if got := strconv.Itoa(response.StatusCode) + " " + string(body); err != nil || got != want {
			t.Errorf("for host %s: got %q, %v; want %q", host, got, err, want)
		}
	}
}
