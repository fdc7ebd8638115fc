package router

import "net/http"

// healthPath is for load balancers, which check the port that they send calls to. No route can
// be given it: some servers would read its segment as ".", and the proxy refuses all such paths.
const healthPath = "/.;healthz"

// withHealth has health answer for healthPath, and calls for all else.
func withHealth(health http.HandlerFunc, calls http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == healthPath {
			health(w, r)
		} else {
			calls.ServeHTTP(w, r)
		}
	})
}
