package route

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

// guardFlags are the flags that say who may call a route, and how often.
type guardFlags struct {
	internal bool
	apiKey   v1alpha1.APIKeyAuth
	jwt      v1alpha1.JWTAuth
	hmac     v1alpha1.HMACAuth
	cors     v1alpha1.CORS
	limit    v1alpha1.RateLimit
	rate     string

	apiKeyFlags, jwtFlags, hmacFlags, corsFlags, limitFlags cli.Section
}

func (f *guardFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.internal, "internal", false, "Serve only inside the cluster, at http://simmer-router-internal.simmer-system/NAMESPACE/PATH")

	f.apiKeyFlags = cli.AddSection(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.apiKey.SecretName, "api-key-secret", "", "Require an API key that is a value of this Secret")
		flags.StringVar(&f.apiKey.Header, "api-key-header", "", "Header that carries the key (default: X-API-Key, or a bearer token)")
	}, "api-key-secret")

	f.jwtFlags = cli.AddSection(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.jwt.Issuer, "jwt-issuer", "", "Require a bearer token from this issuer")
		flags.StringVar(&f.jwt.Audience, "jwt-audience", "", "Audience that the token must have")
		flags.StringVar(&f.jwt.JWKSURL, "jwt-jwks-url", "", "Address of the issuer's keys (default: by OpenID Connect discovery)")
		flags.StringVar(&f.jwt.SecretName, "jwt-secret", "", "Secret with the issuer's jwks.json or ca.crt")
	}, "jwt-issuer", "jwt-audience")

	f.hmacFlags = cli.AddSection(cmd, func(flags *pflag.FlagSet) {
		cli.AddChoice(cmd, &f.hmac.Format, "hmac", "", "Require a signature in this format", v1alpha1.HMACGitHub, v1alpha1.HMACSlack)
		flags.StringVar(&f.hmac.SecretName, "hmac-secret", "", "Secret whose values may sign")
	}, "hmac", "hmac-secret")

	f.corsFlags = cli.AddSection(cmd, func(flags *pflag.FlagSet) {
		flags.StringSliceVar(&f.cors.AllowOrigins, "cors-origin", nil, "Let the pages of these origins call, such as https://shop.example")
		flags.StringSliceVar(&f.cors.AllowHeaders, "cors-header", nil, "Headers that a page may send (default: any)")
		flags.StringSliceVar(&f.cors.ExposeHeaders, "cors-expose-header", nil, "Headers of the response that a page may read")
		flags.BoolVar(&f.cors.AllowCredentials, "cors-credentials", false, "Let a page send cookies")
		flags.Var(cli.OptionalDuration{Field: &f.cors.MaxAge}, "cors-max-age", "How long a browser may remember a preflight's answer")
	}, "cors-origin")

	f.limitFlags = cli.AddSection(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.rate, "rate-limit", "", "Answer 429 above this many requests in a period, such as 10/s or 500/15m")
		flags.Var(cli.Positive{Field: &f.limit.Burst}, "rate-burst", "Requests that may come at once (default: those of one period)")
		cli.AddChoice(cmd, &f.limit.By, "rate-by", "", "Who shares the limit (default route)", v1alpha1.RateLimitByRoute, v1alpha1.RateLimitByCaller)
	}, "rate-limit")
}

func (f *guardFlags) applyTo(spec *v1alpha1.RouteSpec) error {
	if err := cmp.Or(f.apiKeyFlags.Check(), f.jwtFlags.Check(), f.hmacFlags.Check(), f.corsFlags.Check(), f.limitFlags.Check()); err != nil {
		return err
	}
	auth := v1alpha1.RouteAuth{APIKey: cli.IfGiven(f.apiKeyFlags, &f.apiKey), JWT: cli.IfGiven(f.jwtFlags, &f.jwt), HMAC: cli.IfGiven(f.hmacFlags, &f.hmac)}
	if ways := cli.CountTrue(auth.APIKey != nil, auth.JWT != nil, auth.HMAC != nil); ways > 1 {
		return clierr.Usagef("give only one of --api-key-secret, --jwt-issuer and --hmac")
	} else if ways == 1 {
		spec.Auth = &auth
	}
	for _, set := range []*[]string{&f.cors.AllowOrigins, &f.cors.AllowHeaders, &f.cors.ExposeHeaders} {
		slices.Sort(*set)
		*set = slices.Compact(*set)
	}
	spec.Internal, spec.CORS, spec.RateLimit = f.internal, cli.IfGiven(f.corsFlags, &f.cors), cli.IfGiven(f.limitFlags, &f.limit)
	if spec.RateLimit == nil {
		return nil
	}
	requests, period, hasPeriod := strings.Cut(f.rate, "/")
	if slices.Contains([]string{"s", "m", "h"}, period) {
		period = "1" + period
	}
	if (cli.Positive{Field: &f.limit.Requests}).Set(requests) != nil || hasPeriod && (cli.OptionalDuration{Field: &f.limit.Per}).Set(period) != nil {
		return clierr.Usagef("--rate-limit %q must be a number of requests and a period, such as 10/s or 500/15m", f.rate)
	}
	return nil
}
