package local

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// OnlyAsLoopback refuses other hosts' names. A web page could point its own name
// at loopback, and then read the answers of a function that has the user's rights.
func OnlyAsLoopback(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		if name != "localhost" && !strings.HasSuffix(name, ".localhost") && !net.ParseIP(name).IsLoopback() {
			http.Error(w, "this port takes calls only for localhost and 127.0.0.1", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
