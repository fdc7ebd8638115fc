package develop_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
	"simmer.dev/simmer/cmd/simmer/internal/invoke"
)

func TestDevRefusesWhatItCannotStartAndCreatesNothing(t *testing.T) {
	f := commandtest.New(t)
	taken := httptest.NewServer(nil)
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Listener.Addr().String())

	f.Run(clierr.ExitFailure, "dev hello.py --port "+port).Says("in use", "--port")
	f.Run(clierr.ExitUsage, "dev hello.py --port 70000").Says("--port")
	f.Run(clierr.ExitUsage, "dev hello.py --port 0 --name Hello").Says("--name", "lower-case")
	f.Run(clierr.ExitUsage, "dev hello.py --port 0 --git https://git.example/shop.git").Says("--git")
	f.Run(clierr.ExitFailure, "dev hello --port 0").Says("hello", "To name the function, use --name")
	f.Run(clierr.ExitFailure, "dev hello.py --port 0").Says("no pool with the python runtime")

	var functions v1alpha1.FunctionList
	f.Must(f.Store.List(t.Context(), &functions))
	if len(functions.Items) > 0 {
		t.Errorf("dev created %s", functions.Items[0].Name)
	}
}

func TestDevForwardsOnlyCallsThatNameThisMachine(t *testing.T) {
	f := commandtest.New(t, commandtest.NewFunction("hello"))
	f.ProxyToRouter()
	a := f.NewApp(genericiooptions.NewTestIOStreamsDiscard())
	a.SystemNamespace = "simmer-system"
	f.Must(a.Connect())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	go func() { _ = invoke.Forward(t.Context(), a.Connection, listener, "hello") }()

	for host, want := range map[string]string{
		"127.0.0.1:8080":         "200 {hello } GET /a%2Fb?c=1;d ",
		"shop.localhost":         "200 {hello } GET /a%2Fb?c=1;d ",
		"localhost.evil.example": "421 this port takes calls only for localhost and 127.0.0.1\n",
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listener.Addr().String()+"/a%2Fb?c=1;d", nil)
		f.Must(err)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		f.Must(err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if got := strconv.Itoa(response.StatusCode) + " " + string(body); err != nil || got != want {
			t.Errorf("for host %s: got %q, %v; want %q", host, got, err, want)
		}
	}
}
