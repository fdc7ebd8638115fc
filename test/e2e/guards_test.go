//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// guardedRoutes makes and calls routes to the function echo, each at h.Path of its name.
type guardedRoutes struct {
	*harness.Harness
	t *testing.T
}

func (g guardedRoutes) in(t *testing.T) guardedRoutes { return guardedRoutes{g.For(t), t} }

func (g guardedRoutes) route(name string, want api.Reason, spec v1alpha1.RouteSpec) *v1alpha1.Route {
	g.t.Helper()
	spec.Path = g.Path(name)
	if spec.Targets == nil && spec.Function == "" {
		spec.Function = "echo"
	}
	route := g.NewRoute(name, func(r *v1alpha1.Route) { r.Spec = spec })
	g.Create(route)
	g.AwaitReason(route, want)
	return route
}

func (g guardedRoutes) secret(name, entry, value string) *corev1.Secret {
	g.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{entry: value}}
	g.Create(secret)
	return secret
}

// request takes the names and values of headers in turn.
func (g guardedRoutes) request(name, body string, fields ...string) harness.Request {
	request := harness.Request{Method: http.MethodPost, Path: g.Path(name), Body: body, Header: http.Header{}}
	for i := 0; i < len(fields); i += 2 {
		request.Header.Set(fields[i], fields[i+1])
	}
	return request
}

func (g guardedRoutes) denies(request harness.Request, status int, reason api.Reason) {
	g.t.Helper()
	if got := g.Call(request); got.Status != status || got.Reason() != reason {
		g.t.Errorf("%s: got %s, want %d %s", request.Path, got, status, reason)
	}
}

// admits wants the function to see the caller as "AUTH NAME".
func (g guardedRoutes) admits(request harness.Request, caller string) echoed {
	g.t.Helper()
	seen := echo(g.t, g.Call(request))
	if got := seen.Headers["x-simmer-auth"] + " " + seen.Headers["x-simmer-caller"]; got != caller {
		g.t.Errorf("%s: the function sees the caller %q, want %q", request.Path, got, caller)
	}
	return seen
}

func hexHMAC(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func keysIn(secret string) *v1alpha1.RouteAuth {
	return &v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: secret}}
}

// relayRequest calls the URL in its header X-Call, if there is one.
const relayRequest = `
module.exports = async ({ request }) => {
  if (!request.headers["x-call"]) return { body: "relay" };
  const response = await fetch(request.headers["x-call"]);
  return { status: response.status, body: await response.text() };
};
`

func TestGuardedRoutes(t *testing.T) {
	t.Parallel()
	g := guardedRoutes{harness.New(t), t}
	issuer := startIssuer(g)
	g.Pool("pool", harness.Node, 1)
	g.Function("echo", "pool", harness.Files{"echo.js": echoRequest})
	g.secret("keys", "ann", "ann's key\n")

	t.Run("strangers and preflights claim no pod", func(t *testing.T) {
		g := g.in(t)
		const shop = "https://shop.example"
		g.Function("uncalled", "pool", harness.Files{"echo.js": echoRequest})
		g.route("cors", api.ReasonReady, v1alpha1.RouteSpec{
			Function: "uncalled", Auth: keysIn("keys"), Methods: []string{"POST"}, CORS: &v1alpha1.CORS{AllowOrigins: []string{shop}},
		})
		g.route("first", api.ReasonReady, v1alpha1.RouteSpec{})
		spare := g.Spares("pool")[0]
		preflight := g.request("cors", "", "Origin", shop, "Access-Control-Request-Method", "POST")
		preflight.Method = http.MethodOptions
		if got := g.Call(preflight); got.Status != http.StatusNoContent || got.Header.Get("Access-Control-Allow-Origin") != shop {
			t.Errorf("the preflight got %s with %v", got, got.Header)
		}
		g.denies(g.request("cors", "", "X-API-Key", "guess"), http.StatusUnauthorized, api.ReasonUnauthorized)
		// A claim shows on its pod only later, so see who gets the only spare.
		g.Get(g.Path("first"))
		if got := g.AwaitInstances("echo", 1)[0]; got.UID != spare.UID {
			t.Errorf("the first caller got %s, so %s had been claimed", got.Name, spare.Name)
		}
	})

	t.Run("API keys follow their Secret", func(t *testing.T) {
		g := g.in(t)
		route := g.route("key", api.ReasonSecretNotFound, v1alpha1.RouteSpec{Auth: keysIn("late")})
		call := g.request("key", "", "X-API-Key", "first", api.HeaderCaller, "root", api.HeaderTrigger, "nightly", "Ce-Type", "order", "X-Forwarded-For", "192.0.2.1")
		g.denies(call, http.StatusServiceUnavailable, api.ReasonAuthUnavailable)

		secret := g.secret("late", "bob", "first")
		g.AwaitReason(route, api.ReasonReady)
		seen := g.admits(call, "apikey bob").Headers
		if seen["x-api-key"]+seen["x-simmer-trigger"] != "" || strings.Contains(seen["x-forwarded-for"], "192.0.2.1") {
			t.Errorf("the function sees the key, or what the caller made up: %v", seen)
		}
		if seen["ce-type"] != "order" {
			t.Errorf("the function does not see the caller's CloudEvent: %v", seen)
		}

		g.Update(secret, func() { secret.Data["bob"] = []byte("second") })
		for _, router := range g.Routers() {
			g.Eventually("the old key is refused", func() error {
				if got, err := router.Do(g.Context(), call); err != nil || got.Status != http.StatusUnauthorized {
					return fmt.Errorf("got %s, %w", got, err)
				}
				return nil
			})
		}
		g.Delete(secret)
		g.AwaitReason(route, api.ReasonSecretNotFound)
		g.denies(g.request("key", "", "X-API-Key", "second"), http.StatusServiceUnavailable, api.ReasonAuthUnavailable)
	})

	t.Run("signatures", func(t *testing.T) {
		g := g.in(t)
		g.secret("hook", "current", "shared")
		for _, format := range []v1alpha1.HMACFormat{v1alpha1.HMACGitHub, v1alpha1.HMACSlack} {
			g.route(string(format), api.ReasonReady, v1alpha1.RouteSpec{Auth: &v1alpha1.RouteAuth{HMAC: &v1alpha1.HMACAuth{Format: format, SecretName: "hook"}}})
		}
		body := strings.Repeat("push ", 100_000)
		signature := "sha256=" + hexHMAC("shared", body)
		if got := g.admits(g.request("github", body, "X-Hub-Signature-256", signature), "hmac current"); got.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(body))) {
			t.Error("the function got another body")
		}
		g.denies(g.request("github", body+"!", "X-Hub-Signature-256", signature), http.StatusUnauthorized, api.ReasonUnauthorized)

		slack := func(age time.Duration) harness.Request {
			at := fmt.Sprint(time.Now().Add(-age).Unix())
			return g.request("slack", "a=b", "X-Slack-Request-Timestamp", at, "X-Slack-Signature", "v0="+hexHMAC("shared", "v0:"+at+":a=b"))
		}
		g.admits(slack(0), "hmac current")
		g.denies(slack(time.Hour), http.StatusUnauthorized, api.ReasonUnauthorized)
	})

	t.Run("tokens of an issuer in the namespace", func(t *testing.T) {
		g := g.in(t)
		g.Eventually("the issuer serves", func() error {
			if err := g.Refresh(issuer.service); err != nil {
				return err
			}
			_, err := harness.Endpoint(issuer.service.Spec.ClusterIP+":8000").Do(g.Context(), harness.Request{Path: "/keys"})
			return err
		})
		g.route("oidc", api.ReasonReady, issuer.spec(""))
		seen := g.admits(g.request("oidc", "", "Authorization", issuer.bearer(g, "shop")), "jwt ann")
		var claims struct{ Name string }
		if json.Unmarshal([]byte(seen.Headers["x-simmer-claims"]), &claims) != nil || claims.Name != "Zoë" {
			t.Errorf("the function sees the claims %q", seen.Headers["x-simmer-claims"])
		}
		g.denies(g.request("oidc", "", "Authorization", issuer.bearer(g, "other")), http.StatusUnauthorized, api.ReasonUnauthorized)

		access, cognito := map[string]any{"token_use": "access", "client_id": "shop"}, *issuer
		cognito.url = "https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_a1"
		g.route("cognito", api.ReasonReady, cognito.spec(issuer.url+"/keys"))
		g.admits(g.request("cognito", "", "Authorization", cognito.bearerWith(g, access)), "jwt ann")
		g.denies(g.request("oidc", "", "Authorization", issuer.bearerWith(g, access)), http.StatusUnauthorized, api.ReasonUnauthorized)
	})

	t.Run("an issuer at a private address needs a Policy", func(t *testing.T) {
		g := g.in(t)
		var fetches atomic.Int32
		address := g.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fetches.Add(1)
			w.Write(issuer.keys)
		}))
		route := g.route("private", api.ReasonIssuerUnavailable, issuer.spec(address))
		call := g.request("private", "", "Authorization", issuer.bearer(g, "shop"))
		g.denies(call, http.StatusServiceUnavailable, api.ReasonAuthUnavailable)
		if message := route.Status.Conditions[0].Message; fetches.Load() != 0 || !strings.Contains(message, "no Policy allows it") {
			t.Errorf("got %d fetches and the message %q", fetches.Load(), message)
		}

		policy := &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{Name: g.Namespace}, Spec: v1alpha1.PolicySpec{
			NamespaceSelector: metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: g.Namespace}},
			Connections:       v1alpha1.ConnectionRules{Hosts: []string{strings.TrimPrefix(address, "http://")}},
		}}
		g.Create(policy)
		defer g.Delete(policy)
		g.AwaitReason(route, api.ReasonReady)
		g.admits(call, "jwt ann")
	})

	t.Run("no spelling of a path passes its guard", func(t *testing.T) {
		g := g.in(t)
		for name, spec := range map[string]v1alpha1.RouteSpec{
			"site": {Prefix: "/"}, "admin": {Prefix: "/admin", Auth: keysIn("keys")},
			"panel": {Path: "/userPanel", Methods: []string{http.MethodGet}, Auth: keysIn("keys")},
		} {
			spec.Function, spec.Host = "echo", g.Host()
			g.Route(name, func(r *v1alpha1.Route) { r.Spec = spec })
		}
		g.denies(harness.Request{Host: g.Host(), Path: "/admin"}, http.StatusUnauthorized, api.ReasonUnauthorized)
		for _, path := range []string{"//admin", "/%2Fadmin", "/ADMIN/users", "/admin;x/users", "/userpanel"} {
			g.denies(harness.Request{Host: g.Host(), Path: path}, http.StatusForbidden, api.ReasonPathRefused)
		}
		g.denies(harness.Request{Method: http.MethodHead, Host: g.Host(), Path: "/userPanel"}, http.StatusForbidden, api.ReasonPathRefused)
		echo(t, g.Call(harness.Request{Host: g.Host(), Path: "//shop"}))
	})

	t.Run("each router has its own rate limit", func(t *testing.T) {
		g := g.in(t)
		g.route("limited", api.ReasonReady, v1alpha1.RouteSpec{RateLimit: &v1alpha1.RateLimit{Requests: 1, Per: &metav1.Duration{Duration: time.Hour}}})
		for _, router := range g.Routers() {
			for _, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
				if got, err := router.Do(g.Context(), g.request("limited", "")); err != nil || got.Status != want {
					t.Errorf("got %s, %v; want %d", got, err, want)
				}
			}
		}
	})

	t.Run("targets", func(t *testing.T) {
		g := g.in(t)
		route := g.route("canary", api.ReasonFunctionNotFound, v1alpha1.RouteSpec{Targets: []v1alpha1.RouteTarget{
			{Function: "echo", Weight: 1}, {Function: "relay", Headers: map[string]string{"X-Canary": "yes"}},
		}})
		g.Function("relay", "pool", harness.Files{"relay.js": relayRequest})
		g.AwaitReason(route, api.ReasonReady)
		g.admits(g.request("canary", ""), " ")
		if got := g.Call(g.request("canary", "", "X-Canary", "yes")); got.Body != "relay" {
			t.Errorf("got %s, want the canary's answer", got)
		}

		g.Update(route, func() { route.Spec.Targets[1].Weight = 1 })
		g.AwaitReason(route, api.ReasonReady)
		isCanary := map[bool]bool{}
		for i := 0; i < 64 && len(isCanary) < 2; i++ {
			isCanary[g.Get(g.Path("canary")) == "relay"] = true
		}
		if len(isCanary) != 2 {
			t.Errorf("64 calls with even weights all went one way")
		}
	})

	t.Run("internal routes", func(t *testing.T) {
		g := g.in(t)
		g.route("inner", api.ReasonReady, v1alpha1.RouteSpec{Internal: true})
		g.route("shared", api.ReasonReady, v1alpha1.RouteSpec{Internal: true, Auth: keysIn("keys")})
		inner := "/" + g.Namespace + g.Path("inner")
		for _, path := range []string{inner, g.Path("inner")} {
			g.denies(harness.Request{Path: path}, http.StatusNotFound, api.ReasonRouteNotFound)
		}
		g.admits(g.request("canary", "", "X-Canary", "yes", "X-Call", "http://simmer-router-internal."+harness.SystemNamespace+inner), "namespace "+g.Namespace)

		// This test runs on the node, which is no pod of the namespace.
		internal := harness.At(g.Replica(harness.Router), 8082)
		for path, want := range map[string]int{inner: http.StatusForbidden, "/" + g.Namespace + g.Path("shared"): http.StatusOK} {
			got, err := internal.Do(g.Context(), harness.Request{Path: path, Header: http.Header{"X-Api-Key": {"ann's key"}}})
			if err != nil || got.Status != want {
				t.Errorf("%s: got %s, %v; want %d", path, got, err, want)
			}
		}
	})

	t.Run("NodePort", func(t *testing.T) { testNodePort(g.in(t)) })
	t.Run("forwarded headers", func(t *testing.T) { testForwardedHeaders(g.in(t)) })
	t.Run("TLS and HTTP/2", func(t *testing.T) { testTLSAndHTTP2(g.in(t)) })
}

// A tokenIssuer is an OpenID Connect provider behind a Service of the test's namespace.
type tokenIssuer struct {
	url     string
	service *corev1.Service
	key     ed25519.PrivateKey
	keys    []byte
}

func startIssuer(g guardedRoutes) *tokenIssuer {
	public, private, err := ed25519.GenerateKey(nil)
	g.Must(err)
	i := &tokenIssuer{url: "http://issuer." + g.Namespace + ".svc:8000", key: private}
	i.keys, err = json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
	g.Must(err)

	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "issuer", Labels: map[string]string{"app": "issuer"}},
		Spec:       g.NewPool("issuer", harness.Node, 1).Spec.Template.Spec,
	}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
	pod.Spec.Containers[0].Command = []string{"node", "-e", fmt.Sprintf(`require("node:http").createServer((request, response) =>
		response.end(JSON.stringify(request.url === "/keys" ? %s : { issuer: %[2]q, jwks_uri: "%[2]s/keys" }))).listen(8000)`, i.keys, i.url)}
	g.Create(pod)
	i.service = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "issuer"},
		Spec:       corev1.ServiceSpec{Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 8000}}},
	}
	g.Create(i.service)
	return i
}

func (i *tokenIssuer) spec(jwksURL string) v1alpha1.RouteSpec {
	return v1alpha1.RouteSpec{Auth: &v1alpha1.RouteAuth{JWT: &v1alpha1.JWTAuth{Issuer: i.url, Audience: "shop", JWKSURL: jwksURL}}}
}

func (i *tokenIssuer) bearer(g guardedRoutes, audience string) string {
	return i.bearerWith(g, map[string]any{"aud": audience})
}

func (i *tokenIssuer) bearerWith(g guardedRoutes, claims map[string]any) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: i.key}, nil)
	g.Must(err)
	token, err := jwt.Signed(signer).Claims(map[string]any{
		"iss": i.url, "sub": "ann", "name": "Zoë", "exp": time.Now().Add(time.Hour).Unix(),
	}).Claims(claims).Serialize()
	g.Must(err)
	return "Bearer " + token
}
