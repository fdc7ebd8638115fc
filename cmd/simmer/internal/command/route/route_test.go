package route_test

import (
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestRouteFlagsSetTargetsAndGuards(t *testing.T) {
	f := commandtest.New(t)
	f.Run(0, "route create a --path /a --target old=90,new=10 --target-header", "new=X-Canary: yes", "--api-key-secret=keys", "--api-key-header=X-Key",
		"--rate-limit=100/m", "--rate-burst=5", "--rate-by=caller")
	commandtest.WantSpec(f, commandtest.Stored[v1alpha1.Route](f, "a").Spec, `{path: /a, auth: {apiKey: {secretName: keys, header: X-Key}},
		targets: [{function: old, weight: 90}, {function: new, weight: 10, headers: {X-Canary: "yes"}}],
		rateLimit: {requests: 100, per: 1m, burst: 5, by: caller}}`)

	f.Run(0, "route create b --path /b --function f --jwt-issuer https://id.example --jwt-audience shop --jwt-jwks-url https://id.example/keys --jwt-secret ca "+
		"--cors-origin https://a.example,https://a.example --cors-header X-A --cors-expose-header ETag --cors-credentials --cors-max-age 10m")
	commandtest.WantSpec(f, commandtest.Stored[v1alpha1.Route](f, "b").Spec, `{path: /b, function: f,
		auth: {jwt: {issuer: "https://id.example", audience: shop, jwksURL: "https://id.example/keys", secretName: ca}},
		cors: {allowOrigins: ["https://a.example"], allowHeaders: [X-A], exposeHeaders: [ETag], allowCredentials: true, maxAge: 10m}}`)

	f.Run(0, "route create c --path /c --function f --internal --hmac slack --hmac-secret signing --rate-limit 7 --async")
	commandtest.WantSpec(f, commandtest.Stored[v1alpha1.Route](f, "c").Spec,
		`{path: /c, function: f, internal: true, auth: {hmac: {format: slack, secretName: signing}}, rateLimit: {requests: 7}, async: true}`)

	f.Run(0, "route list").Prints("NAME METHODS HOST PATH FUNCTION GUARDS READY REASON AGE",
		"a * * /a old=90,new=10+header apikey,100/1m Unknown - -",
		"b * * /b f jwt,cors Unknown - -",
		"c * * /c f internal,hmac,7/1s Unknown - -")
}

func TestMistakesInARouteAreExplained(t *testing.T) {
	f := commandtest.New(t)
	for flags, want := range map[string]string{
		"":                                           "give one of --function and --target",
		"--function f --target g=1":                  "give one of --function and --target",
		"--target f":                                 "such as cart=90",
		"--target f=-1":                              "such as cart=90",
		"--target f=1 --target-header g=A:b":         "that a --target names",
		"--function f --target-header f=A:b":         "that a --target names",
		"--function f --api-key-header X":            "--api-key-header needs --api-key-secret",
		"--function f --api-key-secret=":             "--api-key-secret must not be empty",
		"--function f --jwt-issuer https://a":        "--jwt-issuer needs --jwt-audience",
		"--function f --hmac stripe":                 "must be one of github, slack",
		"--function f --cors-credentials":            "needs --cors-origin",
		"--function f --rate-limit 0/s":              "such as 10/s",
		"--function f --rate-limit 5/day":            "such as 10/s",
		"--function f --rate-limit 5 --rate-burst 0": "at least 1",
		"--function f --api-key-secret a --hmac slack --hmac-secret b": "only one of",
	} {
		f.Run(clierr.ExitUsage, "route create r --path /r "+flags).Prints().Says(want)
	}
}

func TestDeletingAFunctionNamesTheSharedRouteThatLeadsToIt(t *testing.T) {
	f := commandtest.New(t, commandtest.NewFunction("hello"),
		commandtest.NewRoute("canary", v1alpha1.RouteSpec{Path: "/b", Targets: []v1alpha1.RouteTarget{{Function: "hello", Weight: 1}, {Function: "next", Weight: 1}}}))
	f.Run(0, "fn delete hello").Says("route canary still leads to hello")
}
