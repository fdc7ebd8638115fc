package guard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/net/http/httpguts"
)

const (
	maxTokenBytes = 16 << 10 // +limit=jwt-bytes
	clockSkew     = time.Minute
)

// No algorithm with a shared secret is here, so a public key cannot be taken for one.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// jwtAuthenticator admits callers with a JWT from one issuer, for one audience.
type jwtAuthenticator struct {
	issuer   *issuer
	audience string
}

func (a jwtAuthenticator) problem() *Problem {
	_, problem := a.issuer.current()
	return problem
}

func (a jwtAuthenticator) authenticate(ctx context.Context, request *Request) (Caller, *Denial) {
	raw := takeBearer(request.Header)
	if raw == "" {
		return Caller{}, unauthorized("Bearer", "the route needs a bearer token in the header Authorization")
	}
	if len(raw) > maxTokenBytes {
		return Caller{}, invalidToken(fmt.Sprintf("exceeds the limit of %d bytes", maxTokenBytes))
	}
	token, err := jwt.ParseSigned(raw, algorithms)
	if err != nil {
		return Caller{}, invalidToken("is not a JWT that is signed with RSA, ECDSA or Ed25519")
	}

	a.issuer.secret.await(ctx)
	began := time.Now()
	keys, _ := a.issuer.current()
	claims, payload := verify(token, keys)
	// The issuer may have begun to use a new key.
	if claims == nil && a.issuer.refresh(ctx, began) {
		keys, _ = a.issuer.current()
		claims, payload = verify(token, keys)
	}
	switch {
	case keys == nil:
		return Caller{}, unavailable
	case claims == nil:
		return Caller{}, invalidToken("is not signed by the route's issuer, or has malformed claims")
	}
	if claims.Audience == nil {
		claims.Audience = cognitoAudience(a.issuer.issuer, payload)
	}
	if cause := a.checkClaims(claims); cause != "" {
		return Caller{}, invalidToken(cause)
	}
	return Caller{Auth: authJWT, Name: claims.Subject, Claims: asciiJSON(payload)}, nil
}

func invalidToken(cause string) *Denial {
	return unauthorized(`Bearer error="invalid_token"`, "the token "+cause)
}

// verify returns nil unless one of keys has signed the token.
func verify(token *jwt.JSONWebToken, keys []jose.JSONWebKey) (*jwt.Claims, []byte) {
	header := token.Headers[0]
	for _, key := range keys {
		if header.KeyID != "" && key.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		var claims jwt.Claims
		var payload json.RawMessage
		if token.Claims(key.Key, &claims, &payload) == nil {
			return &claims, payload
		}
	}
	return nil, nil
}

// cognitoIssuer matches both forms of a user pool's issuer.
var cognitoIssuer = regexp.MustCompile(`^https://(issuer-)?cognito-idp\.[a-z0-9-]+\.amazonaws\.(com|com\.cn|eu)/`)

// cognitoAudience returns the app client of an access token from Amazon Cognito, which its ID
// tokens have in aud. With other issuers, client_id says who holds a token and not whom it is for.
func cognitoAudience(issuer string, payload []byte) jwt.Audience {
	var claims struct {
		Use    string `json:"token_use"`
		Client string `json:"client_id"`
	}
	if !cognitoIssuer.MatchString(issuer) || json.Unmarshal(payload, &claims) != nil || claims.Use != "access" {
		return nil
	}
	return jwt.Audience{claims.Client}
}

// checkClaims says what is wrong with verified claims, or returns "".
func (a jwtAuthenticator) checkClaims(claims *jwt.Claims) string {
	expected := jwt.Expected{Issuer: a.issuer.issuer, AnyAudience: jwt.Audience{a.audience}}
	switch err := claims.ValidateWithLeeway(expected, clockSkew); {
	case errors.Is(err, jwt.ErrInvalidIssuer):
		return "is from another issuer"
	case errors.Is(err, jwt.ErrInvalidAudience):
		return "is for another audience"
	case errors.Is(err, jwt.ErrExpired):
		return "has expired"
	case err != nil:
		return "is not valid yet"
	case claims.Expiry == nil:
		return "has no expiry"
	case !httpguts.ValidHeaderFieldValue(claims.Subject) || claims.Subject != strings.TrimSpace(claims.Subject):
		// The function would be told some other name.
		return "has a subject that a header cannot hold"
	default:
		return ""
	}
}

// asciiJSON rewrites valid JSON so that it passes through any runtime's headers unchanged.
func asciiJSON(document []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, document)
	var out strings.Builder
	for _, r := range compact.String() {
		if r <= '~' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
