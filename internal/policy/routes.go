package policy

import (
	"errors"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
)

func (c *checker) route(spec *v1alpha1.RouteSpec) {
	if !spec.Internal {
		c.publicRoute(spec)
	}
	if spec.Auth == nil || spec.Auth.JWT == nil {
		return
	}
	switch jwt, at := spec.Auth.JWT, field.NewPath("spec", "auth", "jwt"); {
	case jwt.JWKSURL != "":
		c.connection(at.Child("jwksURL"), endpointOf(jwt.JWKSURL))
	case jwt.SecretName == "": // A Secret may hold the keys. If not, the router asks before it dials.
		c.connection(at.Child("issuer"), endpointOf(jwt.Issuer))
	}
}

func (c *checker) publicRoute(spec *v1alpha1.RouteSpec) {
	rules, at := &c.Spec.Routes, field.NewPath("spec")
	host := "the host " + quote(spec.Host)
	if spec.Host == "" {
		host = "a route for all hosts"
	}
	c.oneOf(at.Child("host"), host, rules.Hosts, splitEndpoint(spec.Host).matches)

	name, served := "path", spec.Path
	if served == "" {
		name, served = "prefix", spec.Prefix
	}
	c.oneOf(at.Child(name), quote(served), rules.Prefixes, func(prefix string) bool {
		// An entry holds no parameter, so only literal segments can match it.
		return strings.HasPrefix(served+"/", strings.TrimSuffix(prefix, "/")+"/")
	})
	if rules.RequireAuth && spec.Auth == nil {
		c.addViolation(at.Child("auth"), "authentication is required (allowed: apiKey, jwt, hmac)")
	}
}

func checkRouteHostEntry(entry string) error {
	if err := checkHostEntry(entry); err != nil || splitEndpoint(entry).port == "" {
		return err
	}
	return errors.New("must have no port: a route serves its host on all of them")
}

func checkPrefixEntry(entry string) error {
	if !strings.HasPrefix(entry, "/") || strings.ContainsAny(entry, "{}*?#%") || entry != "/" && path.Clean(entry) != strings.TrimSuffix(entry, "/") {
		return errors.New("must be a path such as /shop or /" + placeholder + ", with no other parameter and no *")
	}
	return nil
}
