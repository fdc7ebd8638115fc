package proxy

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

const (
	secretValue = "s3cret"
	withKey     = "X-API-Key: " + secretValue
	fromShop    = "Origin: https://shop.example"
)

var (
	byKey       = &v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "secret"}}
	bySignature = &v1alpha1.RouteAuth{HMAC: &v1alpha1.HMACAuth{Format: v1alpha1.HMACGitHub, SecretName: "secret"}}
)

// guarded returns a rig with one route, whose Secret has secretValue as "ann".
func guarded(t *testing.T, spec v1alpha1.RouteSpec, changes ...func(*settings)) *rig {
	spec.Prefix = "/"
	if spec.Targets == nil {
		spec.Function = "hello"
	}
	r := newRig(t, append(changes, func(s *settings) { s.routes = []v1alpha1.RouteSpec{spec} })...)
	if key, ok := routeauth.KeyOf(&v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}, Spec: spec}); ok {
		r.guards.Set(key.Extract(map[string][]byte{"ann": []byte(secretValue)}))
	}
	return r
}

// wantNoDemand checks that poolctl has been given no cause to claim a pod.
func (r *rig) wantNoDemand() {
	r.t.Helper()
	equal(r.t, "functions with demand", len(r.handler.Slots.TakeReport()), 0)
}

func TestDeniedCallAsksForNoPodAndIsNotStored(t *testing.T) {
	b := broker{stored: make(chan *AsyncCall, 1)}
	r := guarded(t, v1alpha1.RouteSpec{Auth: byKey}, func(s *settings) { s.async = b })
	response := r.call("GET /", "X-Simmer-Caller: ann").wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
	equal(t, "challenge", response.Header.Get("WWW-Authenticate"), "Bearer")
	r.call("POST /", preferAsync).wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
	r.call("GET /", "Connection: Upgrade", "Upgrade: websocket").wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
	r.call("OPTIONS /", fromShop, "Access-Control-Request-Method: GET").wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
	r.wantNoDemand()

	r.call("POST /", preferAsync, withKey).response(http.StatusAccepted)
	stored := receive(t, b.stored).Header
	equal(t, "caller and key", []string{stored.Get(api.HeaderCaller), stored.Get("X-API-Key")}, []string{"ann", ""})
}

func TestFunctionSeesOnlyTheTrueCaller(t *testing.T) {
	r := guarded(t, v1alpha1.RouteSpec{Auth: byKey})
	seen := r.spy(token)
	r.call("GET /", withKey, "X-Simmer-Caller: root", "X_Simmer_Caller: root", "X-Simmer-Claims: {}", "Connection: X-Simmer-Caller").wantBody("ok")
	header := receive(t, seen).Header
	for name, want := range map[string][]string{
		api.HeaderAuth: {"apikey"}, api.HeaderCaller: {"ann"}, api.HeaderClaims: nil, "X_Simmer_Caller": nil, "X-API-Key": nil,
	} {
		equal(t, name, header.Values(name), want)
	}
}

func TestSignedBodyIsBoundedAndArrivesWhole(t *testing.T) {
	r := guarded(t, v1alpha1.RouteSpec{Auth: bySignature}, func(s *settings) { s.MaxBodyBytes = 1 << 20 })
	body := strings.Repeat("x", 3*maxBufferedBody)
	mac := hmac.New(sha256.New, []byte(secretValue))
	mac.Write([]byte(body))
	signature := fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))

	r.call("POST /", signature, length(1)).send("y").wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
	r.call("POST /", signature, chunked).send(chunk(strings.Repeat("x", 1<<20+1))).wantFailure(http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge)
	r.wantNoDemand()

	r.grant(r.pod(token, echo))
	r.call("POST /", signature, length(len(body))).send(body).wantBody(body)
	r.call("POST /", signature, chunked).send(chunk(body) + chunk("")).wantBody(body)
}

func TestSignedBodyCountsAgainstItsCallersShare(t *testing.T) {
	r := guarded(t, v1alpha1.RouteSpec{Auth: bySignature}, withRoomFor(2*oneCall))
	post := func(size int) *wire {
		return r.call("POST /", "X-Hub-Signature-256: sha256="+strings.Repeat("0", 64), length(size)).send(strings.Repeat("x", size))
	}
	post(1<<10).wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
	r.awaitNothingHeld()
	post(oneCall).wantFailure(http.StatusServiceUnavailable, api.ReasonQueueFull)
}

func TestCallAboveTheLimitIsToldWhenToReturn(t *testing.T) {
	r := guarded(t, v1alpha1.RouteSpec{RateLimit: &v1alpha1.RateLimit{Requests: 1, Per: &metav1.Duration{Duration: time.Hour}}})
	r.grant(r.pod(token, sayOK))
	r.call("GET /").wantBody("ok")
	response := r.call("GET /").response(http.StatusTooManyRequests)
	if wait, _ := time.ParseDuration(response.Header.Get("Retry-After") + "s"); wait < 50*time.Minute || wait > time.Hour {
		t.Errorf("told to wait %s, want about an hour", wait)
	}
}

func TestRouteSpeaksForItsFunctionToBrowsers(t *testing.T) {
	const allowOrigin = "Access-Control-Allow-Origin"
	r := guarded(t, v1alpha1.RouteSpec{Auth: byKey, Methods: []string{"PUT"}, CORS: &v1alpha1.CORS{
		AllowOrigins: []string{"https://shop.example"}, AllowHeaders: []string{"X-API-Key", "Content-Type"},
		AllowCredentials: true, MaxAge: &metav1.Duration{Duration: time.Minute},
	}})
	preflight := func(fields ...string) http.Header {
		return r.call("OPTIONS /", append(fields, "Access-Control-Request-Method: PUT")...).response(http.StatusNoContent).Header
	}
	header := preflight(fromShop, "Access-Control-Request-Headers: X-API-Key, Content-Type")
	for name, want := range map[string]string{
		"Allow-Origin": "https://shop.example", "Allow-Methods": "PUT", "Allow-Headers": "content-type,x-api-key", "Allow-Credentials": "true", "Max-Age": "60",
	} {
		equal(t, name, header.Get("Access-Control-"+name), want)
	}
	equal(t, "another origin", preflight("Origin: https://other.example")[allowOrigin], nil)
	equal(t, "another header", preflight(fromShop, "Access-Control-Request-Headers: x-other")[allowOrigin], nil)
	r.call("OPTIONS /", fromShop, "Access-Control-Request-Method: DELETE").wantFailure(http.StatusMethodNotAllowed, api.ReasonMethodNotAllowed)
	denied := r.call("PUT /", fromShop).wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
	equal(t, "a denial's origin", denied.Header.Get(allowOrigin), "https://shop.example")
	r.wantNoDemand()

	r.grant(r.pod(token, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set(allowOrigin, "*")
		w.Header().Set("Vary", "Accept")
		sayOK(w, request)
	}))
	header = r.call("PUT /", fromShop, withKey).wantBody("ok").Header
	equal(t, "origin", header[allowOrigin], []string{"https://shop.example"})
	equal(t, "Vary", header["Vary"], []string{"Accept", "Origin"})
	equal(t, "another origin", r.call("PUT /", "Origin: https://other.example", withKey).wantBody("ok").Header[allowOrigin], nil)
}

func TestTargetCanFollowTheCallerButNotAForgery(t *testing.T) {
	targets := []v1alpha1.RouteTarget{{Function: "missing", Weight: 1}, {Function: "hello", Headers: map[string]string{api.HeaderCaller: "ann"}}}
	guarded(t, v1alpha1.RouteSpec{Targets: targets}).call("GET /", "X-Simmer-Caller: ann").wantFailure(http.StatusNotFound, api.ReasonFunctionNotFound)
	r := guarded(t, v1alpha1.RouteSpec{Targets: targets, Auth: byKey})
	r.grant(r.pod(token, sayOK))
	r.call("GET /", withKey).wantBody("ok")
}

func TestInternalAndPublicRoutesKeepToTheirPorts(t *testing.T) {
	inside := func(s *settings) { s.port = internalPort }
	internal := v1alpha1.RouteSpec{Internal: true, Auth: byKey}
	for _, r := range []*rig{guarded(t, internal), guarded(t, v1alpha1.RouteSpec{}, inside)} {
		r.call("GET /a", withKey).wantFailure(http.StatusNotFound, api.ReasonRouteNotFound)
		r.call("GET /team/a", withKey).wantFailure(http.StatusNotFound, api.ReasonRouteNotFound)
	}
	r := guarded(t, internal, inside)
	seen := r.spy(token)
	r.call("GET /other/a", withKey).wantFailure(http.StatusNotFound, api.ReasonRouteNotFound)
	r.call("GET /team/a?b", withKey, "Ce-Type: order", "X-Simmer-Trigger: a").wantBody("ok")
	request := receive(t, seen)
	equal(t, "request", []string{request.RequestURI, request.Header.Get("Ce-Type"), request.Header.Get(api.HeaderTrigger)}, []string{"/a?b", "order", ""})
}

func TestForwardedHeadersAreBelievedOnlyFromTrustedProxies(t *testing.T) {
	names := []string{"X-Forwarded-For", "X-Real-Ip", "X-Forwarded-Host", "X-Forwarded-Proto", "Forwarded", "X_Forwarded_For"}
	for proxies, want := range map[string][]string{
		"192.0.2.0/24":           {"127.0.0.1", "127.0.0.1", "example.com", "", "host=example.com;", ""},
		"127.0.0.1":              {"1.1.1.1, 198.51.100.7:80, 192.0.2.9, 127.0.0.1", "192.0.2.9", "front.example", "https", "for=a", ""},
		"127.0.0.1,192.0.2.0/24": {"1.1.1.1, 198.51.100.7:80, 192.0.2.9, 127.0.0.1", "198.51.100.7", "front.example", "https", "for=a", ""},
	} {
		trusted, err := ParseProxies(strings.Split(proxies, ","))
		if err != nil {
			t.Fatal(err)
		}
		r := newRig(t, func(s *settings) { s.proxies = trusted })
		seen := r.spy(token)
		r.call("GET /", "X-Forwarded-For: 1.1.1.1, 198.51.100.7:80", "X-Forwarded-For: 192.0.2.9", "X-Real-IP: 1.1.1.1",
			"X-Forwarded-Host: front.example", "X-Forwarded-Proto: https", "Forwarded: for=a", "X_Forwarded_For: 1.1.1.1").wantBody("ok")
		header := receive(t, seen).Header
		for i, name := range names {
			equal(t, proxies+": "+name, header.Get(name), want[i])
		}
	}
	if _, err := ParseProxies([]string{"ingress"}); err == nil || !strings.Contains(err.Error(), `"ingress"`) {
		t.Errorf("got %v, want an error that quotes the name", err)
	}
}

func TestPlainRouteAllocatesNothingForWhatItDoesNotUse(t *testing.T) {
	r := newRig(t)
	c := &call{Handler: r.handler, r: httptest.NewRequest(http.MethodGet, "/", nil), path: "/"}
	route := c.match(http.MethodGet).Route
	if route.Guard != nil {
		t.Error("it has a guard")
	}
	// These are the steps of serve that exist for guards, targets, proxies and stored calls.
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		c.resolveClient()
		if c.answerPreflight() || !fitsHTTP1(c.r) || prefersAsync(c.r.Header) || route.PickFunction(c.r.Header).Name != "hello" {
			t.Error("the request was not taken for a plain one")
		}
	}), 0)
}
