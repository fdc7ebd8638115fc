package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Finding is something wrong with an installation's certificates.
type Finding struct {
	// Namespace and Object say where it is, as in secret/simmer-ca.
	Namespace, Object string
	Problem, Remedy   string
	// Warning is set if nothing fails yet.
	Warning bool
}

// Inspect returns the faults in what a Manager with that namespace and serving
// Secret keeps. It writes nothing. With an error it returns those found so far.
func Inspect(ctx context.Context, reader client.Reader, namespace, servingSecret string, now time.Time) ([]Finding, error) {
	i := newInspection(reader, namespace, now)
	serving, err := i.checkIssued(ctx)
	if err == nil && servingSecret != "" {
		serving, err = i.checkExternal(ctx, servingSecret)
	}
	if err == nil && serving != nil {
		err = i.checkCABundles(ctx, serving)
	}
	return i.faults, err
}

// InspectExternal is Inspect for the serving Secret alone, and for cert-manager's Certificate if there is one.
func InspectExternal(ctx context.Context, reader client.Reader, namespace, servingSecret string, now time.Time) ([]Finding, error) {
	i := newInspection(reader, namespace, now)
	_, err := i.checkExternal(ctx, servingSecret)
	return i.faults, err
}

type inspection struct {
	reader    client.Reader
	namespace string
	now       time.Time
	ownRemedy string // for what the Manager writes
	faults    []Finding
}

func newInspection(reader client.Reader, namespace string, now time.Time) *inspection {
	return &inspection{reader: reader, namespace: namespace, now: now,
		ownRemedy: fmt.Sprintf("The webhook mends this by itself; see why it has not with 'kubectl logs -n %s deployment/%s'.", namespace, webhookService)}
}

func (i *inspection) report(object, problem, remedy string, warning bool) {
	i.faults = append(i.faults, Finding{Namespace: i.namespace, Object: object, Problem: problem, Remedy: remedy, Warning: warning})
}

// get reads an object, and reports whether it exists.
func (i *inspection) get(ctx context.Context, name string, into client.Object) (bool, error) {
	err := i.reader.Get(ctx, client.ObjectKey{Namespace: i.namespace, Name: name}, into)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// checkIssued examines Simmer's CA and its leaves, and returns the webhook's if that is sound.
func (i *inspection) checkIssued(ctx context.Context) (serving *credential, err error) {
	var ca corev1.Secret
	if _, err := i.get(ctx, caSecret, &ca); err != nil {
		return nil, err
	}
	if !parseAuthority(ca.Data).canSign() {
		i.report("secret/"+caSecret, "is missing, or has no root that can sign", i.ownRemedy, false)
	}
	for _, l := range leavesIn(i.namespace) {
		c, err := i.checkCertificate(ctx, l.secret, i.ownRemedy, func(data map[string][]byte) (*credential, error) {
			c, err := parseCredential(data)
			if err != nil {
				return nil, err
			}
			return c, c.verify(l.name, i.now)
		})
		if err != nil {
			return nil, err
		}
		if l.secret == webhookSecret {
			serving = c
		}
	}
	return serving, nil
}

// checkExternal examines a serving certificate that someone else issues, and returns it if it is sound.
func (i *inspection) checkExternal(ctx context.Context, secret string) (*credential, error) {
	name := servingNameIn(i.namespace)
	remedy := fmt.Sprintf("Put a new certificate for %s in it.", name)
	requested, err := i.get(ctx, requestConfigMap, &corev1.ConfigMap{})
	if err != nil {
		return nil, err
	}
	if requested {
		remedy = fmt.Sprintf("Check that cert-manager runs and that the issuer is Ready; see 'kubectl describe -n %s certificate/%s'.", i.namespace, requestName)
		if err := i.checkRequest(ctx, remedy); err != nil {
			return nil, err
		}
	}
	return i.checkCertificate(ctx, secret, remedy, func(data map[string][]byte) (*credential, error) { return parseExternal(data, name, i.now) })
}

// checkRequest examines cert-manager's Certificate. Its Secret may be good for weeks after that has gone wrong.
func (i *inspection) checkRequest(ctx context.Context, remedy string) error {
	const object = "certificate/" + requestName
	var stored unstructured.Unstructured // which the reader's scheme need not know
	stored.SetGroupVersionKind(cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind))
	if found, err := i.get(ctx, requestName, &stored); err != nil {
		return err
	} else if !found {
		i.report(object, "does not exist", "Install cert-manager. "+i.ownRemedy, false)
		return nil
	}
	var certificate cmapi.Certificate
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &certificate); err != nil {
		return fmt.Errorf("decode Certificate %s: %w", requestName, err)
	}
	if problem := notIssued(&certificate); problem != nil {
		i.report(object, problem.Error(), remedy, false)
	}
	return nil
}

// checkCertificate returns what a Secret holds, or reports why that is of no use and returns nil.
func (i *inspection) checkCertificate(ctx context.Context, name, remedy string, parse func(map[string][]byte) (*credential, error)) (*credential, error) {
	var secret corev1.Secret
	if found, err := i.get(ctx, name, &secret); err != nil {
		return nil, err
	} else if !found {
		i.report("secret/"+name, "does not exist", remedy, false)
		return nil, nil
	}
	c, problem := parse(secret.Data)
	switch {
	case problem != nil:
		i.report("secret/"+name, problem.Error(), remedy, false)
		c = nil
	case overdue(c.pair.Leaf, i.now):
		i.report("secret/"+name, "has not been renewed, and expires at "+c.pair.Leaf.NotAfter.UTC().Format(time.RFC3339), remedy, true)
	}
	return c, nil
}

// overdue reports whether a leaf is well past two thirds of its life, by when
// both Simmer and cert-manager have renewed theirs.
func overdue(leaf *x509.Certificate, now time.Time) bool {
	return leaf.NotAfter.Sub(now) < lifetimeOf(leaf)/6
}

// checkCABundles checks the serving certificate as an API server would, for each webhook that there is.
func (i *inspection) checkCABundles(ctx context.Context, serving *credential) error {
	check := func(kind, webhook string, config admissionv1.WebhookClientConfig) {
		roots, err := certutil.ParseCertsPEM(config.CABundle)
		if err == nil {
			err = (&credential{pair: serving.pair, roots: roots}).verify(servingNameIn(i.namespace), i.now)
		}
		if err != nil {
			i.faults = append(i.faults, Finding{
				Object:  kind + "/" + webhookConfiguration,
				Problem: fmt.Sprintf("the caBundle of %s does not trust the webhook's certificate: %v", webhook, err),
				Remedy:  "Let no CA injector or GitOps tool write the caBundle. " + i.ownRemedy,
			})
		}
	}
	key := client.ObjectKey{Name: webhookConfiguration}
	var mutating admissionv1.MutatingWebhookConfiguration
	if err := i.reader.Get(ctx, key, &mutating); client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, webhook := range mutating.Webhooks {
		check("mutatingwebhookconfiguration", webhook.Name, webhook.ClientConfig)
	}
	var validating admissionv1.ValidatingWebhookConfiguration
	if err := i.reader.Get(ctx, key, &validating); client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, webhook := range validating.Webhooks {
		check("validatingwebhookconfiguration", webhook.Name, webhook.ClientConfig)
	}
	return nil
}
