package guard

import (
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
)

// These bound the work that an unauthenticated request can cause.
const (
	maxKeys       = 32   // +limit=jwks-usable-keys
	maxListedKeys = 256  // +limit=jwks-listed-keys
	minRSABits    = 2048 // +limit=rsa-min-bits
	maxRSABits    = 8192 // +limit=rsa-max-bits
)

// parseKeys returns the keys in a JWK Set that can verify a token. An issuer
// may publish others beside them.
func parseKeys(document []byte) ([]jose.JSONWebKey, error) {
	var set struct {
		// An array, so that a list of many small items takes no more memory than its text.
		Keys [maxListedKeys + 1]json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(document, &set) != nil {
		return nil, errors.New("is not a JWK Set")
	}
	if set.Keys[maxListedKeys] != nil {
		return nil, fmt.Errorf("lists more than the limit of %d keys of any kind", maxListedKeys)
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			// Its certificates, which may be large, are not needed.
			keys = append(keys, jose.JSONWebKey{Key: key.Key, KeyID: key.KeyID, Algorithm: key.Algorithm})
		}
	}
	keys = slices.DeleteFunc(keys, func(key jose.JSONWebKey) bool {
		public, ok := key.Key.(*rsa.PublicKey)
		return ok && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits)
	})
	switch {
	case len(keys) == 0:
		return nil, fmt.Errorf("has no public key for ECDSA, Ed25519, or RSA of %d to %d bits", minRSABits, maxRSABits)
	case len(keys) > maxKeys:
		return nil, fmt.Errorf("has more than the limit of %d keys", maxKeys)
	default:
		return keys, nil
	}
}
