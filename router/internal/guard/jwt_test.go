package guard

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

const issuerURL = "https://login.example"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey(id string) jose.JSONWebKey {
	return jose.JSONWebKey{KeyID: id, Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

func jwks(keys ...jose.JSONWebKey) string {
	var set jose.JSONWebKeySet
	for _, key := range keys {
		set.Keys = append(set.Keys, key.Public())
	}
	return string(must(json.Marshal(set)))
}

type claims = map[string]any

// mint returns a token that is valid for a day, but for changes.
func mint(algorithm jose.SignatureAlgorithm, key any, changes claims) string {
	all := claims{"iss": issuerURL, "aud": []string{"other", "shop"}, "sub": "ann", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return must(jwt.Signed(must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))).Claims(all).Serialize())
}

func bearer(token string) *Request { return request("", "Authorization: Bearer "+token) }

func signedBy(key jose.JSONWebKey) *Request { return bearer(mint(jose.ES256, key, nil)) }

var jwtAuth = withAuth(v1alpha1.RouteAuth{JWT: &v1alpha1.JWTAuth{Issuer: issuerURL, Audience: "shop", SecretName: "login"}})

func TestTokensAreCheckedInFull(t *testing.T) {
	key, rsaKey := newKey("a"), jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, minRSABits))}
	synctest.Test(t, func(t *testing.T) {
		f := open(t, Config{}, jwtAuth)
		f.setSecret(routeauth.EntryJWKS, jwks(key, rsaKey))
		f.admits(bearer(mint(jose.RS256, rsaKey, nil)), "ann")
		r := bearer(mint(jose.ES256, key, claims{"name": "Zoë 🍲\x7f", "exp": time.Now().Add(-clockSkew).Unix()}))
		if got, want := f.admits(r, "ann").Claims, `"name":"Zo\u00eb \ud83c\udf72\u007f"`; !strings.Contains(got, want) || len(r.Header) != 0 {
			t.Errorf("got the claims %s and the header %v, want %s and no token", got, r.Header, want)
		}

		parts := strings.Split(mint(jose.ES256, key, nil), ".")
		admin := strings.Split(mint(jose.ES256, key, claims{"sub": "admin"}), ".")[1]
		for _, test := range []struct{ token, message string }{
			{"", "needs a bearer token"},
			{"a.b.c", "is not a JWT"},
			{strings.Repeat("a", maxTokenBytes+1), "exceeds the limit"},
			{base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", "is not a JWT"},
			{mint(jose.HS256, []byte(jwks(key)), nil), "is not a JWT"},
			{parts[0] + "." + admin + "." + parts[2], "is not signed"},
			{mint(jose.ES256, newKey("a"), nil), "is not signed"},
			{mint(jose.ES256, key, claims{"iss": issuerURL + "/"}), "another issuer"},
			{mint(jose.ES256, key, claims{"aud": "other"}), "another audience"},
			{mint(jose.ES256, key, claims{"aud": []string{}}), "another audience"},
			{mint(jose.ES256, key, claims{"exp": time.Now().Add(-2 * clockSkew).Unix()}), "has expired"},
			{mint(jose.ES256, key, claims{"exp": nil}), "no expiry"},
			{mint(jose.ES256, key, claims{"nbf": time.Now().Add(2 * clockSkew).Unix()}), "not valid yet"},
			{mint(jose.ES256, key, claims{"sub": "a\r\nX-Simmer-Caller: admin"}), "subject"},
			{mint(jose.ES256, key, claims{"sub": "admin "}), "subject"},
		} {
			f.denies(bearer(test.token), api.ReasonUnauthorized, test.message)
		}

		for _, unusable := range []string{"{", `{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}`} {
			f.setSecret(routeauth.EntryJWKS, unusable)
			f.hasProblem(api.ReasonInvalidSecret, routeauth.EntryJWKS)
			f.denies(signedBy(key), api.ReasonAuthUnavailable, "")
		}
	})
}

func TestOnlyCognitosAccessTokensNameTheirAudienceInClientID(t *testing.T) {
	key := newKey("a")
	for issuer, isCognito := range map[string]bool{
		"https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_a1":         true,
		"https://issuer-cognito-idp.eu-west-1.amazonaws.com/eu-west-1_a1":  true,
		"https://cognito-idp.eu-west-1.amazonaws.com.example/eu-west-1_a1": false,
		issuerURL: false,
	} {
		synctest.Test(t, func(t *testing.T) {
			f := open(t, Config{}, withAuth(v1alpha1.RouteAuth{JWT: &v1alpha1.JWTAuth{Issuer: issuer, Audience: "shop", SecretName: "login"}}))
			f.setSecret(routeauth.EntryJWKS, jwks(key))
			token := func(changes claims) *Request {
				all := claims{"iss": issuer, "aud": nil, "token_use": "access", "client_id": "shop"}
				maps.Copy(all, changes)
				return bearer(mint(jose.ES256, key, all))
			}
			if isCognito {
				f.admits(token(nil), "ann")
			} else {
				f.denies(token(nil), api.ReasonUnauthorized, "another audience")
			}
			f.admits(token(claims{"aud": "shop", "client_id": 7}), "ann")
			for _, changes := range []claims{{"client_id": "other"}, {"client_id": nil}, {"token_use": "id"}, {"aud": "https://other.example"}} {
				f.denies(token(changes), api.ReasonUnauthorized, "another audience")
			}
		})
	}
}
