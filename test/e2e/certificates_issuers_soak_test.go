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
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"simmer.dev/simmer/test/internal/harness"
)

// This file has those who issue certificates: a team, by hand or through cert-manager.

// requested names the Certificate and the Issuer that the webhook makes.
var requested = metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-webhook"}

// companyIssuer is the ClusterIssuer of the manual, and the Secret of its CA.
const companyIssuer = "company-ca"

func runCertManager(h *harness.Harness) {
	h.Must(cmapi.AddToScheme(h.Client.Scheme()))
	h.RunCertManager()
}

// putCompanyIssuer makes the ClusterIssuer sign with that CA, from a moment later.
func putCompanyIssuer(h *harness.Harness, ca *keyPair) {
	putTLSSecret(h, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: companyIssuer}}, ca.secretData(h))
	issuer := &cmapi.ClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: companyIssuer}}
	issuer.Spec.CA = &cmapi.CAIssuer{SecretName: companyIssuer}
	h.Must(client.IgnoreAlreadyExists(h.Client.Create(h.Context(), issuer)))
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

// awaitRevision waits until cert-manager has issued the Certificate that many times, and has nothing left to do.
func awaitRevision(h *harness.Harness, revision int) (certificate *cmapi.Certificate) {
	h.Eventually(fmt.Sprint("cert-manager has issued revision ", revision), func() error {
		certificate = &cmapi.Certificate{ObjectMeta: requested}
		if err := h.Refresh(certificate); err != nil {
			return err
		}
		status := certificate.Status
		onlyReady := len(status.Conditions) == 1 && status.Conditions[0].Type == cmapi.CertificateConditionReady && status.Conditions[0].Status == cmmeta.ConditionTrue
		if !onlyReady || status.Revision == nil || *status.Revision < revision {
			return fmt.Errorf("its status is %+v", status)
		}
		return nil
	})
	return certificate
}

// renewCertificate does what cmctl renew does, and waits for the new certificate.
func renewCertificate(h *harness.Harness) {
	certificate := awaitRevision(h, 1)
	revision, unchanged := *certificate.Status.Revision, client.MergeFrom(certificate.DeepCopy())
	certificate.Status.Conditions = append(certificate.Status.Conditions, cmapi.CertificateCondition{
		Type: cmapi.CertificateConditionIssuing, Status: cmmeta.ConditionTrue, Reason: "ManuallyTriggered", LastTransitionTime: new(metav1.Now()),
	})
	h.Must(h.Client.Status().Patch(h.Context(), certificate, unchanged))
	awaitRevision(h, revision+1)
}

// renewUnder has the company's issuer renew the certificate with that CA.
func renewUnder(h *harness.Harness, ca *keyPair) {
	putCompanyIssuer(h, ca)
	h.Eventually("the certificate is from the issuer's present CA", func() error {
		renewCertificate(h) // cert-manager's cache may still have the last CA.
		return leafIn(h, servingSecret).CheckSignatureFrom(ca.certificate)
	})
}

// awaitNoRequest waits until the webhook's Certificate and Issuer are gone.
func awaitNoRequest(h *harness.Harness) {
	for _, object := range []client.Object{&cmapi.Certificate{ObjectMeta: requested}, &cmapi.Issuer{ObjectMeta: requested}} {
		h.Eventually(fmt.Sprintf("the %T is gone", object), func() error {
			if err := h.Refresh(object); !apierrors.IsNotFound(err) {
				return errors.Join(err, errors.New("it is there"))
			}
			return nil
		})
	}
}

// supplyCertificate writes the serving Secret as kubectl create secret tls would: a chain, and no ca.crt.
func supplyCertificate(h *harness.Harness, ca *keyPair) {
	data := ca.issue(h, webhookHost).secretData(h)
	data[corev1.TLSCertKey] = append(data[corev1.TLSCertKey], certificatePEM(ca.certificate.Raw)...)
	putTLSSecret(h, systemSecret(servingSecret), data)
}

func putTLSSecret(h *harness.Harness, secret *corev1.Secret, data map[string][]byte) {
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
