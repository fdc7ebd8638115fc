package guard

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"strings"

	"simmer.dev/simmer/internal/rpc/routeauth"
)

const defaultKeyHeader = "X-API-Key"

// apiKeyAuthenticator admits callers that show one of a Secret's values.
type apiKeyAuthenticator struct {
	secretRef
	// header is empty for the defaults.
	header string
}

func (a apiKeyAuthenticator) authenticate(ctx context.Context, request *Request) (Caller, *Denial) {
	secret := a.await(ctx)
	if secret.problem != nil {
		return Caller{}, unavailable
	}
	header := cmp.Or(a.header, defaultKeyHeader)
	key, challenge := request.Header.Get(header), "ApiKey"
	switch {
	case a.header == "":
		challenge = "Bearer"
		if key == "" {
			key = takeBearer(request.Header)
		}
	case strings.EqualFold(a.header, "Authorization"):
		challenge, key = "Bearer", cmp.Or(takeBearer(request.Header), key)
	}
	request.Header.Del(header)
	if key == "" {
		return Caller{}, unauthorized(challenge, "the route needs an API key in the header "+header)
	}

	digest := routeauth.Digest([]byte(key))
	for _, entry := range secret.entries {
		if subtle.ConstantTimeCompare(digest, entry.value) == 1 {
			return Caller{Auth: authAPIKey, Name: entry.name}, nil
		}
	}
	return Caller{}, unauthorized(challenge, "the API key is not valid")
}

// takeBearer removes a bearer token from header, and returns it or "".
func takeBearer(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	header.Del("Authorization")
	return strings.TrimSpace(token)
}
