// Package routeauth is what poolctl, which reads the Secrets of Routes, and the
// router, which checks callers with them, agree on.
package routeauth

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/charset"
)

// The entries that are read from the Secret of a JWTAuth.
const (
	EntryJWKS = "jwks.json"
	EntryCA   = "ca.crt"
)

const (
	maxBytes = 128 << 10 // +limit=route-secret-bytes
	// Each signing key costs a pass over the body of an unauthenticated request.
	maxSigningKeys = 8 // +limit=route-signing-keys
)

// A Key names a credential: a Secret, and what it is used for.
type Key struct {
	Namespace, Secret string
	Use               rpc.CredentialUse
}

// KeyOf returns the credential that a Route needs, if it needs one.
func KeyOf(route *v1alpha1.Route) (key Key, ok bool) {
	switch auth := route.Spec.Auth; {
	case auth == nil:
	case auth.APIKey != nil:
		key = Key{route.Namespace, auth.APIKey.SecretName, rpc.CredentialUse_CREDENTIAL_USE_API_KEY}
	case auth.HMAC != nil:
		key = Key{route.Namespace, auth.HMAC.SecretName, rpc.CredentialUse_CREDENTIAL_USE_HMAC}
	case auth.JWT != nil:
		key = Key{route.Namespace, auth.JWT.SecretName, rpc.CredentialUse_CREDENTIAL_USE_JWT}
	}
	return key, key.Secret != ""
}

// KeyIn returns the key of a credential.
func KeyIn(credential *rpc.Credential) Key {
	return Key{credential.GetNamespace(), credential.GetSecret(), credential.GetUse()}
}

// Bare returns a credential with no entries.
func (k Key) Bare(state rpc.CredentialState, problem string) *rpc.Credential {
	return &rpc.Credential{Namespace: k.Namespace, Secret: k.Secret, Use: k.Use, State: state, Problem: problem}
}

// Extract returns no more of a Secret's data than routers need.
func (k Key) Extract(data map[string][]byte) *rpc.Credential {
	entries, size := map[string][]byte{}, 0
	for name, value := range data {
		if k.Use == rpc.CredentialUse_CREDENTIAL_USE_HMAC {
			// A signing key may be any bytes, even those that mark UTF-16.
			value = bytes.TrimSpace(bytes.TrimPrefix(value, []byte("\ufeff")))
		} else {
			value = Trim(value)
		}
		if len(value) == 0 || k.Use == rpc.CredentialUse_CREDENTIAL_USE_JWT && name != EntryJWKS && name != EntryCA {
			continue
		}
		if k.Use == rpc.CredentialUse_CREDENTIAL_USE_API_KEY {
			value = Digest(value)
		}
		entries[name] = value
		size += len(name) + len(value)
	}

	var problem string
	switch {
	case len(entries) == 0 && k.Use == rpc.CredentialUse_CREDENTIAL_USE_JWT:
		problem = "it has neither " + EntryJWKS + " nor " + EntryCA
	case len(entries) == 0:
		problem = "it has no values, or only empty ones"
	case size > maxBytes:
		problem = fmt.Sprintf("what routers need of it exceeds the limit of %d bytes", maxBytes)
	case len(entries) > maxSigningKeys && k.Use == rpc.CredentialUse_CREDENTIAL_USE_HMAC:
		problem = fmt.Sprintf("it has more than the limit of %d signing keys", maxSigningKeys)
	default:
		credential := k.Bare(rpc.CredentialState_CREDENTIAL_STATE_PRESENT, "")
		credential.Entries = entries
		return credential
	}
	return k.Bare(rpc.CredentialState_CREDENTIAL_STATE_REFUSED, problem)
}

// Trim returns a file's text without what editors add: a byte order mark, and white space around it.
func Trim(saved []byte) []byte { return bytes.TrimSpace(charset.DecodeAny(saved)) }

// Digest returns what routers know of an API key.
func Digest(apiKey []byte) []byte {
	sum := sha256.Sum256(apiKey)
	return sum[:]
}
