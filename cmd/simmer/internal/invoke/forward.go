package invoke

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/local"
)

// Forward passes a function what reaches listener, until ctx ends. If the
// function has a public route of its own name, the calls take it.
func Forward(ctx context.Context, c *cluster.Connection, listener net.Listener, function string) error {
	target, path := v1alpha1.InvocationSpec{Function: function}, "/"
	var route v1alpha1.Route
	var host string
	if c.Client.Get(ctx, c.Key(function), &route) == nil && route.Spec.Function == function && !route.Spec.Internal {
		target.Route, host, path = route.Name, route.Spec.Host, cmp.Or(route.Spec.Path, route.Spec.Prefix)
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", function
			r.Out.URL.RawQuery = r.In.URL.RawQuery // even if Go cannot parse it
			r.Out.Host = cmp.Or(host, r.In.Host)
		},
		Transport:     &proxyTransport{Connection: c, target: target},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // The caller sees a broken response.
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				fmt.Fprintln(c.Log, "Error:", err)
				http.Error(w, err.Error(), http.StatusBadGateway)
			}
		},
	}
	server := &http.Server{Handler: local.OnlyAsLoopback(proxy), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	fmt.Fprintf(c.Log, "Serving %s at http://%s%s\n", function, listener.Addr(), path)
	return server.Serve(listener)
}
