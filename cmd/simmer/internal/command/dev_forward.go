package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/local"
)

func listenOnLoopback(ctx context.Context, port int) (net.Listener, error) {
	if port < 0 || port > 65535 {
		return nil, usagef("--port must be from 0 to 65535")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, withHint(err, "Choose another port with --port.")
	}
	return listener, nil
}

// forwardCalls passes a function what reaches listener, until ctx ends. If the
// function has a public route of its own name, the calls take it.
func (a *app) forwardCalls(ctx context.Context, listener net.Listener, function string) error {
	target, path := v1alpha1.InvocationSpec{Function: function}, "/"
	var route v1alpha1.Route
	var host string
	if a.client.Get(ctx, a.key(function), &route) == nil && route.Spec.Function == function && !route.Spec.Internal {
		target.Route, host, path = route.Name, route.Spec.Host, cmp.Or(route.Spec.Path, route.Spec.Prefix)
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", function
			r.Out.URL.RawQuery = r.In.URL.RawQuery // even if Go cannot parse it
			r.Out.Host = cmp.Or(host, r.In.Host)
		},
		Transport:     &invoker{app: a, target: target},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // The caller sees a broken response.
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				fmt.Fprintln(a.stderr, "Error:", err)
				http.Error(w, err.Error(), http.StatusBadGateway)
			}
		},
	}
	server := &http.Server{Handler: local.OnlyAsLoopback(proxy), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	fmt.Fprintf(a.stderr, "Serving %s at http://%s%s\n", function, listener.Addr(), path)
	return server.Serve(listener)
}
