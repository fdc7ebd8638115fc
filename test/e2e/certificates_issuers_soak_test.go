//go:build e2e && soak

package e2e

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"simmer.dev/simmer/test/internal/harness"
)

// This file plays those who issue certificates: a team, and cert-manager's controller.

// requested names the Certificate and the Issuer that the webhook makes.
var requested = metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-webhook"}

// defineCertManagerKinds installs the definitions from cert-manager's module, until the test ends.
func defineCertManagerKinds(t *testing.T, h *harness.Harness) {
	files := "--filename=.dev/build/cert-manager.io_certificates.yaml,.dev/build/cert-manager.io_issuers.yaml"
	h.Must(cmapi.AddToScheme(h.Client.Scheme()))
	t.Cleanup(func() { h.Kubectl("delete", files) })
	h.Kubectl("apply", "--server-side", files)
}

// awaitCertificate waits until the webhook has asked that issuer for a certificate.
func awaitCertificate(h *harness.Harness, kind, issuer string) *cmapi.Certificate {
	certificate := &cmapi.Certificate{ObjectMeta: requested}
	h.Eventually("the webhook has asked "+issuer+" for a certificate", func() error {
		if err := h.Refresh(certificate); err != nil {
			return err
		}
		if got := certificate.Spec.IssuerRef; got != (cmmeta.IssuerReference{Group: "cert-manager.io", Kind: kind, Name: issuer}) {
			return fmt.Errorf("it asks %+v", got)
		}
		return nil
	})
	return certificate
}

// issueSelfSigned fulfils the Certificate as the webhook's own Issuer would.
func issueSelfSigned(h *harness.Harness) {
	certificate := awaitCertificate(h, cmapi.IssuerKind, requested.Name)
	issuer := &cmapi.Issuer{ObjectMeta: requested}
	h.Must(h.Refresh(issuer))
	if issuer.Spec.SelfSigned == nil {
		h.Must(errors.New("the Issuer is not self-signed"))
	}
	issueCertificate(h, certificate, nil)
}

// issueCertificate fulfils a Certificate from its spec alone. Without a CA it signs itself.
func issueCertificate(h *harness.Harness, certificate *cmapi.Certificate, ca *keyPair) {
	spec := certificate.Spec
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: spec.CommonName},
		DNSNames:    spec.DNSNames,
		NotBefore:   time.Now(),
		NotAfter:    time.Now().Add(cmp.Or(spec.Duration, &metav1.Duration{Duration: cmapi.DefaultCertificateDuration}).Duration),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if slices.Contains(spec.Usages, cmapi.UsageServerAuth) {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	leaf := ca.sign(h, template)
	data := leaf.secretData(h)
	data[cmmeta.TLSCAKey] = certificatePEM(cmp.Or(ca, leaf).certificate.Raw)
	putTLSSecret(h, spec.SecretName, data)

	unchanged := client.MergeFrom(certificate.DeepCopy())
	certificate.Status.Conditions = []cmapi.CertificateCondition{{Type: cmapi.CertificateConditionReady, Status: cmmeta.ConditionTrue, ObservedGeneration: certificate.Generation}}
	h.Must(h.Client.Status().Patch(h.Context(), certificate, unchanged))
}

// supplyCertificate writes the serving Secret as kubectl create secret tls would: a chain, and no ca.crt.
func supplyCertificate(h *harness.Harness, ca *keyPair) {
	data := ca.issue(h, webhookHost).secretData(h)
	data[corev1.TLSCertKey] = append(data[corev1.TLSCertKey], certificatePEM(ca.certificate.Raw)...)
	putTLSSecret(h, servingSecret, data)
}

func putTLSSecret(h *harness.Harness, name string, data map[string][]byte) {
	secret := systemSecret(name)
	_, err := controllerutil.CreateOrUpdate(h.Context(), h.Client, secret, func() error {
		secret.Type, secret.Data = corev1.SecretTypeTLS, data
		return nil
	})
	h.Must(err)
}

type keyPair struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newCA(h *harness.Harness) *keyPair {
	var none *keyPair
	return none.sign(h, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// issue returns a certificate for the client or server of that name.
func (p *keyPair) issue(h *harness.Harness, name string) *keyPair {
	return p.sign(h, &x509.Certificate{DNSNames: []string{name}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(0, 1, 0)})
}

// sign gives the template a new key. If p is nil, that key signs.
func (p *keyPair) sign(h *harness.Harness, template *x509.Certificate) *keyPair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	h.Must(err)
	parent := cmp.Or(p, &keyPair{template, key})
	der, err := x509.CreateCertificate(rand.Reader, template, parent.certificate, key.Public(), parent.key)
	h.Must(err)
	certificate, err := x509.ParseCertificate(der)
	h.Must(err)
	return &keyPair{certificate, key}
}

func (p *keyPair) secretData(h *harness.Harness) map[string][]byte {
	key, err := keyutil.MarshalPrivateKeyToPEM(p.key)
	h.Must(err)
	return map[string][]byte{corev1.TLSCertKey: certificatePEM(p.certificate.Raw), corev1.TLSPrivateKeyKey: key}
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

// parseRoots returns the roots in the Secret of Simmer's CA that have a key, oldest first.
func parseRoots(h *harness.Harness, data map[string][]byte) []*keyPair {
	certificates, err := certutil.ParseCertsPEM(data["ca.crt"])
	h.Must(err)
	var roots []*keyPair
	for block, rest := pem.Decode(data["ca.key"]); block != nil; block, rest = pem.Decode(rest) {
		key, err := x509.ParseECPrivateKey(block.Bytes)
		h.Must(err)
		i := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return key.PublicKey.Equal(c.PublicKey) })
		roots = append(roots, &keyPair{certificates[i], key})
	}
	return roots
}
