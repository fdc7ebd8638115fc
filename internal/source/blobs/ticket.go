package blobs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"simmer.dev/simmer/internal/rpc/principal"
)

// A Scope is what a ticket allows, in one namespace.
type Scope struct {
	Namespace string `json:"namespace"`
	// Digest may be read.
	Digest string `json:"digest,omitempty"`
	// Key may be looked up and, with Write, be given content if it has none.
	Key   string `json:"key,omitempty"`
	Write bool   `json:"write,omitempty"`
	// PodOnly is for a ticket that others can see, as in a pod's spec. It is good
	// only together with the token of a pod in the namespace.
	PodOnly bool `json:"podOnly,omitempty"`
	// MaxBytes limits what is written. Zero leaves only the store's own limit.
	MaxBytes int64     `json:"maxBytes,omitempty"`
	Expires  time.Time `json:"expires"`
}

// Ticket signs a grant with a component's own key. poolctl may grant reads, and
// the builder reads and writes. A ticket ends no later than its signer's certificate.
func Ticket(signer *tls.Certificate, g Scope) (string, error) {
	key, ok := signer.PrivateKey.(crypto.Signer)
	if !ok || len(signer.Certificate) == 0 {
		return "", errors.New("sign a ticket: the signer has no key pair")
	}
	grant, err := json.Marshal(g)
	if err != nil {
		return "", fmt.Errorf("encode a grant: %w", err)
	}
	signature, err := key.Sign(rand.Reader, signedHash(grant), crypto.SHA256)
	if err != nil {
		return "", fmt.Errorf("sign a ticket: %w", err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	return encode(grant) + "." + encode(signature) + "." + encode(signer.Certificate[0]), nil
}

// Verify returns the grant in a ticket, if a component that may give it signed
// it, under the roots in PEM, and it has not expired.
func Verify(ticket string, roots []byte, now time.Time) (Scope, error) {
	fields := strings.SplitN(ticket, ".", 3)
	if len(fields) != 3 {
		return Scope{}, errors.New("there is no ticket")
	}
	grant, grantErr := base64.RawURLEncoding.DecodeString(fields[0])
	signature, signatureErr := base64.RawURLEncoding.DecodeString(fields[1])
	der, derErr := base64.RawURLEncoding.DecodeString(fields[2])
	signer, signerErr := x509.ParseCertificate(der)
	var g Scope
	if errors.Join(grantErr, signatureErr, derErr, signerErr, json.Unmarshal(grant, &g)) != nil {
		return Scope{}, errors.New("the ticket is damaged")
	}
	options := x509.VerifyOptions{Roots: poolOf(roots), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := signer.Verify(options); err != nil {
		return Scope{}, fmt.Errorf("the ticket's signer is not trusted: %w", err)
	}
	is := func(identity string) bool { return signer.VerifyHostname(identity) == nil }
	switch key, ok := signer.PublicKey.(*ecdsa.PublicKey); {
	case !ok || !ecdsa.VerifyASN1(key, signedHash(grant), signature):
		return Scope{}, errors.New("the ticket's signature is wrong")
	case !is(principal.Builder) && (g.Write || !is(principal.Poolctl)):
		return Scope{}, errors.New("the ticket's signer may not grant this")
	case !now.Before(g.Expires):
		return Scope{}, errors.New("the ticket has expired")
	}
	return g, nil
}

// signedHash has a prefix so that nothing else the key signs can pass for a ticket.
func signedHash(grant []byte) []byte {
	sum := sha256.Sum256(append([]byte("simmer.dev/ticket/v1\x00"), grant...))
	return sum[:]
}

// poolOf trusts nobody if roots holds no certificate.
func poolOf(roots []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(roots)
	return pool
}
