package proxy

import (
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func withRoutes(s *settings) {
	s.routes = []v1alpha1.RouteSpec{
		{Path: "/exact", Function: "hello", Methods: []string{"POST", "GET"}},
		{Path: "/users/{userID}", Function: "hello"},
		{Path: "/hosted", Host: "example.com", Function: "hello"},
		{Prefix: "/api", Function: "hello"},
		{Prefix: "/v2", KeepPrefix: true, Function: "hello"},
		{Path: "/orphan", Function: "missing"},
	}
}

// spy grants a pod that passes on each request that it gets.
func (r *rig) spy(token string) <-chan *http.Request {
	seen := make(chan *http.Request, 1)
	r.grant(r.pod(token, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		seen <- request
		sayOK(w, request)
	}))
	return seen
}

func TestPathsAreRewrittenAndKeepTheirEscapes(t *testing.T) {
	r := newRig(t, withRoutes)
	seen := r.spy(token)
	for sent, want := range map[string]string{
		"/exact":                         "/",
		"/exact?":                        "/?",
		"/exact?b=%zz;c&a=1+2":           "/?b=%zz;c&a=1+2",
		"/api":                           "/",
		"/%61pi/a/b/":                    "/a/b/",
		"/api/a%2Fb%20%25%0d%0a":         "/a%2Fb%20%25%0d%0a",
		"/api/a%2Fb|é":                   "/a%2Fb%7C%C3%A9",
		"/api/a//b/...;c=[d]":            "/a//b/...;c=[d]",
		"/v2/x?y":                        "/v2/x?y",
		"/api/specialized":               "/specialized",
		"/api/jobs/specialize":           "/jobs/specialize",
		"http://example.com:8080/hosted": "/",
	} {
		r.call("GET " + sent).wantBody("ok")
		equal(t, sent, receive(t, seen).RequestURI, want)
	}
}

func TestFunctionIsToldItsPrefix(t *testing.T) {
	const forged = "X-Forwarded-Prefix: /front/"
	for _, c := range []struct{ proxies, target, taken, kept string }{
		{"192.0.2.1", "/api/a", "/api", ""},
		{"192.0.2.1", "/%61pi", "/%61pi", ""},
		{"192.0.2.1", "/v2/a", "", "/v2"},
		{"192.0.2.1", "/exact", "", ""},
		{"127.0.0.1", "/api/a", "/front/api", ""},
		{"127.0.0.1", "/v2/a", "/front/", "/v2"},
	} {
		r := newRig(t, withRoutes, func(s *settings) { s.proxies = []netip.Prefix{netip.MustParsePrefix(c.proxies + "/32")} })
		seen := r.spy(token)
		r.call("GET "+c.target, forged, api.HeaderKeptPrefix+": /forged").wantBody("ok")
		header := receive(t, seen).Header
		equal(t, c.target+" behind "+c.proxies, header.Get(api.HeaderForwardedPrefix)+" "+header.Get(api.HeaderKeptPrefix), c.taken+" "+c.kept)
	}
}

func TestUnroutableRequestsAreRefused(t *testing.T) {
	r := newRig(t, withRoutes)
	for _, target := range []string{"/", "/apix", "/exact/", "/api%2Fa", "/api%2Fa|", "http://other.example/hosted", "/fission-function/hello"} {
		r.call("GET "+target).wantFailure(http.StatusNotFound, api.ReasonRouteNotFound)
	}
	for _, request := range []string{
		"GET /api/../exact", "GET /api/%2e%2E/x", "GET /api/./x", "GET /api/a%2F..%2Fb", `GET /api/a\..\b`, "GET /api/..;x/b",
		"GET *", "CONNECT example.com:443", "CONNECT /api",
	} {
		r.call(request).wantFailure(http.StatusBadRequest, api.ReasonBadRequest)
	}
	r.call("GET /orphan").wantFailure(http.StatusNotFound, api.ReasonFunctionNotFound)
	response := r.call("PUT /exact").wantFailure(http.StatusMethodNotAllowed, api.ReasonMethodNotAllowed)
	equal(t, "Allow", response.Header.Get("Allow"), "GET, POST")
}

func TestControlPathsAreRefusedInEverySpelling(t *testing.T) {
	r := newRig(t, withRoutes)
	r.grant(r.pod(noLoader, sayOK))
	for _, path := range []string{
		"/v2/specialize", "/api/specialize", "/api/v2/specialize", "/api/specialize/", "/api/specialize?x=1",
		"/api/V2/SPECIALIZE", "/api/%73pecialize", "/api/v2%2Fspecialize", "/api//v2//specialize", `/api/v2\specialize`,
		"/api/v2;a/specialize;b", "/api/specialize.json", "/api/v2%20/specialize%20", "/api/specialize%0A",
		"/api/specialize#x", "/api/specialize%3Fx", "/api/specialize%00x", "/api//host/v2/specialize",
	} {
		t.Log(path)
		r.call("POST "+path).wantFailure(http.StatusForbidden, api.ReasonPathRefused)
	}
}

func TestFunctionSeesThePlatformsHeadersAndNoForgedOnes(t *testing.T) {
	r := newRig(t, withRoutes)
	seen := r.spy(token)
	response := r.call("GET /users/a%20b?q=1",
		"X-Request-Id: abc-1", "Cookie: a=1", "Cookie: b=2", "X-Forwarded-For: 192.0.2.1",
		"x-fission-params-admin: yes", "X_Fission_Function_Name: other", "X-Fission-Request-Id: forged",
		"X-Simmer-Token: guess", "X-SIMMER-CHALLENGE: nonce", "x-simmer_params: admin=yes",
		"Connection: X-Hop, X-Fission-Function-Name, Upgrade", "X-Hop: 1", "Upgrade: h2c", "Keep-Alive: timeout=5",
		"Proxy-Authorization: secret", "TE: gzip, trailers",
	).wantBody("ok")

	request := receive(t, seen)
	equal(t, "host", request.Host, "example.com")
	equal(t, "headers", request.Header, http.Header{
		"Cookie":                             {"a=1", "b=2"},
		"Forwarded":                          {"host=example.com;"},
		"Te":                                 {"trailers"},
		"X-Fission-Full-Url":                 {"/users/a%20b?q=1"},
		"X-Fission-Function-Name":            {"hello"},
		"X-Fission-Function-Namespace":       {"team"},
		"X-Fission-Function-Resourceversion": {"7"},
		"X-Fission-Function-Uid":             {"uid"},
		"X-Fission-Params-Userid":            {"a b"},
		"X-Fission-Request-Id":               {"abc-1"},
		"X-Forwarded-For":                    {"127.0.0.1"},
		"X-Real-Ip":                          {"127.0.0.1"},
		"X-Forwarded-Host":                   {"example.com"},
		"X-Request-Id":                       {"abc-1"},
		"X-Simmer-Params":                    {"userID=a+b"}, "X-Simmer-Route": {"/users/{userID}"},
		"X-Simmer-Token": {token},
	})
	equal(t, "request ID", response.Header.Get(api.HeaderRequestID), "abc-1")
}

func TestRuntimeWithoutALoaderSeesItsOwnAddress(t *testing.T) {
	r := newRig(t, withRoutes)
	seen := r.spy(noLoader)
	r.call("GET /users/1").wantBody("ok")
	request := receive(t, seen)
	equal(t, "host is the pod's", strings.HasPrefix(request.Host, "127.0.0.1:"), true)
	equal(t, "X-Forwarded-Host", request.Header["X-Forwarded-Host"], []string{"example.com"})
	equal(t, "X-Simmer-Params", request.Header["X-Simmer-Params"], nil)
}

func TestCallersTextStaysTextInHeaders(t *testing.T) {
	r := newRig(t, withRoutes)
	seen := r.spy(token)
	r.call("GET /users/a%0D%0AX-Evil:%201&b=2", `X-Request-Id: a"b c`).wantBody("ok")
	header := receive(t, seen).Header
	equal(t, "X-Evil", header["X-Evil"], nil)
	equal(t, "Fission's parameter", header.Get("X-Fission-Params-Userid"), "a%0D%0AX-Evil:%201&b=2")
	equal(t, "the loader's parameters", header.Get("X-Simmer-Params"), "userID=a%0D%0AX-Evil%3A+1%26b%3D2")
	if id := header.Get(api.HeaderRequestID); !plainID.MatchString(id) {
		t.Errorf("request ID = %q, want a generated one", id)
	}
}

func TestRequestTrailersArriveButForReservedOnes(t *testing.T) {
	r := newRig(t)
	r.grant(r.loader(func(w *wire) {
		request := w.request()
		equal(t, "declared", request.Trailer, http.Header{"Checksum": nil})
		w.send(proceed)
		_, _ = io.Copy(io.Discard, request.Body)
		equal(t, "sent", request.Trailer, http.Header{"Checksum": {"1"}})
		w.send(okResponse)
	}))
	r.call("POST /", chunked, "Trailer: Checksum, X-Simmer-Params").
		send(chunk("a") + "0\r\nChecksum: 1\r\nX-Simmer-Params: a=b\r\nx-fission-params-a: b\r\n\r\n").wantBody("ok")
}

func TestBodyWithTwoFramingsIsSentWithOne(t *testing.T) {
	r := newRig(t)
	r.grant(r.rawPod(noLoader, func(w *wire) {
		for line := ""; line != "\r\n"; {
			var err error
			line, err = w.ReadString('\n')
			if err != nil || strings.HasPrefix(line, "Content-Length") {
				t.Errorf("read %q, %v", line, err)
				return
			}
		}
		wantNext(t, w, chunk("abc")+chunk(""))
		w.send(okResponse)
	}))
	r.call("POST /", length(1), chunked).send(chunk("abc") + chunk("")).wantBody("ok")
}
