package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	// keyRootKeys is where the CA's Secret holds the keys of its roots.
	keyRootKeys = "ca.key"
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = time.Hour
	// A root ends by leaving the bundle, not by expiring. After an outage of any
	// likely length, pods thus still trust the root that signs.
	rootValidity = 10 * 365 * 24 * time.Hour
)

// A schedule times every rotation from the lifetime of a leaf. Ages are read
// from the certificates, so all replicas agree and a restart loses nothing.
//
//	0             a root is published
//	1/3 lifetime  it starts to sign; leaves are renewed at this age too
//	1   lifetime  its successor is published
//	4/3 lifetime  its successor starts to sign
//	7/3 lifetime  its last leaf has expired, and it is removed
type schedule struct {
	now      time.Time
	lifetime time.Duration
}

func (s schedule) overlap() time.Duration { return s.lifetime / 3 }

// handover is how long a replica may go on serving a certificate that was renewed.
func (s schedule) handover() time.Duration { return min(s.lifetime/4, time.Minute) }

func (s schedule) age(certificate *x509.Certificate) time.Duration {
	return s.now.Sub(certificate.NotBefore.Add(backdate))
}

// lifetimeOf returns the lifetime with which a leaf was issued.
func lifetimeOf(leaf *x509.Certificate) time.Duration {
	return leaf.NotAfter.Sub(leaf.NotBefore) - backdate
}

type root struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey // nil if lost: the root is trusted, but signs no more
}

// An authority is the internal CA: its trusted roots, oldest first.
type authority []root

// parseAuthority reads what it can of a Secret's data, which may be nothing.
func parseAuthority(data map[string][]byte) authority {
	certificates, err := certutil.ParseCertsPEM(data[keyRoots])
	if err != nil {
		return nil
	}
	a := make(authority, len(certificates))
	for i, certificate := range certificates {
		a[i].certificate = certificate
		for block, rest := pem.Decode(data[keyRootKeys]); block != nil; block, rest = pem.Decode(rest) {
			if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil && key.PublicKey.Equal(certificate.PublicKey) {
				a[i].key = key
			}
		}
	}
	return a
}

func (a authority) encode() (map[string][]byte, error) {
	var keys []byte
	for _, r := range a {
		if r.key == nil {
			continue
		}
		key, err := keyutil.MarshalPrivateKeyToPEM(r.key)
		if err != nil {
			return nil, fmt.Errorf("encode a root's key: %w", err)
		}
		keys = append(keys, key...)
	}
	return map[string][]byte{keyRoots: a.bundle(), keyRootKeys: keys}, nil
}

// bundle returns the roots in PEM.
func (a authority) bundle() []byte {
	var bundle []byte
	for _, r := range a {
		bundle = append(bundle, encodeCertificates(r.certificate)...)
	}
	return bundle
}

func (a authority) canSign() bool {
	return slices.ContainsFunc(a, func(r root) bool { return r.key != nil })
}

// signer returns the index of the newest root that everyone has had time to
// learn of, or failing that the oldest. It is -1 if no root has a key.
func (a authority) signer(s schedule) int {
	signer := -1
	for i, r := range a {
		if r.key != nil && (signer < 0 || s.age(r.certificate) >= s.overlap()) {
			signer = i
		}
	}
	return signer
}

// rotated returns the authority as it should be now. It keeps the issuers of
// the leaves in use, by Secret, whatever their age.
func (a authority) rotated(s schedule, inUse map[string]*x509.Certificate) (authority, error) {
	a = slices.DeleteFunc(slices.Clone(a), func(r root) bool { return s.now.Add(s.lifetime).After(r.certificate.NotAfter) })
	if !a.canSign() || s.age(a[len(a)-1].certificate) >= s.lifetime {
		successor, err := newRoot(s.now)
		if err != nil {
			return nil, err
		}
		a = append(a, successor)
	}
	// No Secret says which root signed the certificate that the webhook has just left.
	if serving := inUse[webhookSecret]; serving == nil || s.age(serving) < s.handover() {
		return a, nil
	}
	var kept authority
	signer := a.signer(s)
	for i, r := range a {
		superseded := i < signer && s.age(a[i+1].certificate) >= s.overlap()+s.lifetime
		if !superseded || slices.ContainsFunc(slices.Collect(maps.Values(inUse)), r.issued) {
			kept = append(kept, r)
		}
	}
	return kept, nil
}

func (r root) issued(leaf *x509.Certificate) bool {
	return leaf.CheckSignatureFrom(r.certificate) == nil
}

// leafData returns what the Secret of a leaf should hold now, given what it
// holds. The key pair is kept for as long as it is sound and not due.
func (a authority) leafData(s schedule, l leaf, data map[string][]byte) (map[string][]byte, error) {
	certificate, key := data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]
	if pair, err := tls.X509KeyPair(certificate, key); err != nil || pair.Leaf.VerifyHostname(l.name) != nil || a.due(s, pair.Leaf) {
		certificate, key, err = a[a.signer(s)].issue(s, l)
		if err != nil {
			return nil, fmt.Errorf("issue a certificate for %s: %w", l.name, err)
		}
	}
	return map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, keyRoots: a.bundle()}, nil
}

func (a authority) due(s schedule, leaf *x509.Certificate) bool {
	issuer := slices.IndexFunc(a, func(r root) bool { return r.issued(leaf) })
	if issuer < 0 || s.now.Before(leaf.NotBefore) {
		return true
	}
	// The lifetime may have been set differently when the leaf was issued.
	renewAt := min(s.lifetime, lifetimeOf(leaf)) / 3
	if a[issuer].key == nil {
		// The root that replaces a lost one needs its time to spread too.
		renewAt *= 2
	}
	return s.age(leaf) >= renewAt
}

func newRoot(now time.Time) (root, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return root{}, fmt.Errorf("generate a root's key: %w", err)
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Simmer CA " + now.UTC().Format(time.RFC3339)},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(rootValidity),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	certificate, err := sign(template, template, key, key)
	if err != nil {
		return root{}, fmt.Errorf("sign a root: %w", err)
	}
	return root{certificate, key}, nil
}

// issue returns a new certificate and its key, in PEM.
func (r root) issue(s schedule, l leaf) (certificatePEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: l.secret},
		DNSNames:    []string{l.name},
		NotBefore:   s.now.Add(-backdate),
		NotAfter:    s.now.Add(s.lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: l.usages,
	}, r.certificate, key, r.key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return encodeCertificates(certificate), keyPEM, err
}

func sign(template, issuer *x509.Certificate, key, issuerKey *ecdsa.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
