package certs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/x/wakeup"
)

const (
	// requestConfigMap exists in cert-manager mode alone. It names the issuer, so
	// that the replicas of a rollout cannot disagree about it, and it owns the
	// Certificate and the Issuer, so that they go when the mode does.
	requestConfigMap = "simmer-cert-manager"
	// requestName names both the Certificate and the self-signed Issuer.
	requestName = webhookService
	// requestInterval is how soon a deleted or edited Certificate is restored.
	requestInterval = time.Minute
	// maxCommonName is X.509's limit, which cert-manager enforces.
	maxCommonName = 64
)

// A requester has cert-manager keep a serving certificate in a Secret. It works
// apart from sync, which an outage of cert-manager's webhook must not hold up.
type requester struct {
	client                     kubernetes.Interface
	namespace, secret, dnsName string
}

// run works until ctx ends. It logs failures and tries again.
func (r requester) run(ctx context.Context) {
	var watch sync.WaitGroup
	defer watch.Wait()
	changed := wakeup.New()
	watch.Go(func() {
		signalChanges[corev1.ConfigMap](ctx, r.client.CoreV1().ConfigMaps(r.namespace), requestConfigMap, changed)
	})

	failures := 0
	for {
		attempt, cancel := context.WithTimeout(ctx, syncTimeout)
		err := r.request(attempt)
		cancel()

		wait := requestInterval
		if err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not get a certificate from cert-manager")
			failures++
			wait = syncBackoff.Delay(failures)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// request applies what the ConfigMap asks for, if there is one.
func (r requester) request(ctx context.Context) error {
	settings, err := r.client.CoreV1().ConfigMaps(r.namespace).Get(ctx, requestConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read ConfigMap %s: %w", requestConfigMap, err)
	}
	issuer, certificate, err := r.objects(settings)
	if err != nil {
		return fmt.Errorf("use ConfigMap %s: %w", requestConfigMap, err)
	}
	if issuer != nil {
		if err := r.apply(ctx, "issuers", issuer); err != nil {
			return err
		}
	}
	if err := r.apply(ctx, "certificates", certificate); err != nil {
		return err
	}
	return notIssued(certificate)
}

// objects returns the Certificate, and an Issuer unless the settings name one.
func (r requester) objects(settings *corev1.ConfigMap) (*cmapi.Issuer, *cmapi.Certificate, error) {
	meta := metav1.ObjectMeta{
		Namespace:       r.namespace,
		Name:            requestName,
		Labels:          managedLabels(),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: settings.Name, UID: settings.UID}},
	}
	certificate := &cmapi.Certificate{ObjectMeta: meta, Spec: cmapi.CertificateSpec{
		SecretName: r.secret,
		DNSNames:   []string{r.dnsName},
		// Clients ignore it, but some issuers refuse a request without one.
		CommonName: r.dnsName,
		Usages:     []cmapi.KeyUsage{cmapi.UsageDigitalSignature, cmapi.UsageServerAuth},
		PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm, Size: 256, RotationPolicy: cmapi.RotationPolicyAlways},
		IssuerRef:  cmmeta.IssuerReference{Name: settings.Data["issuerName"], Kind: settings.Data["issuerKind"], Group: settings.Data["issuerGroup"]},
	}}
	certificate.SetGroupVersionKind(cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind))
	if len(r.dnsName) > maxCommonName {
		certificate.Spec.CommonName = webhookService
	}
	if text := settings.Data["duration"]; text != "" {
		duration, err := time.ParseDuration(text)
		if err != nil || duration < cmapi.MinimumCertificateDuration {
			return nil, nil, fmt.Errorf("duration %q: must be %s or more", text, cmapi.MinimumCertificateDuration)
		}
		certificate.Spec.Duration = &metav1.Duration{Duration: duration}
	}
	if certificate.Spec.IssuerRef.Name != "" {
		return nil, certificate, nil
	}

	// A CA in between would add nothing: sync publishes each new root before it is served.
	issuer := &cmapi.Issuer{ObjectMeta: *meta.DeepCopy()}
	issuer.SetGroupVersionKind(cmapi.SchemeGroupVersion.WithKind(cmapi.IssuerKind))
	issuer.Spec.SelfSigned = &cmapi.SelfSignedIssuer{}
	certificate.Spec.IssuerRef = cmmeta.IssuerReference{Name: issuer.Name, Kind: issuer.Kind, Group: cmapi.SchemeGroupVersion.Group}
	return issuer, certificate, nil
}

// apply writes an object by server-side apply, which RBAC can limit by name even
// when it creates, and replaces it with what the API server has.
func (r requester) apply(ctx context.Context, resource string, o client.Object) error {
	kind := o.GetObjectKind().GroupVersionKind()
	body, err := json.Marshal(o)
	if err != nil {
		return fmt.Errorf("encode %s %s: %w", kind.Kind, o.GetName(), err)
	}
	result := r.client.Discovery().RESTClient().Patch(types.ApplyPatchType).
		AbsPath("apis", kind.Group, kind.Version).Namespace(r.namespace).Resource(resource).Name(o.GetName()).
		Param("fieldManager", fieldManager).Param("force", "true").
		SetHeader("Accept", runtime.ContentTypeJSON).Body(body).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no %s.%s; install cert-manager, or choose another webhook.certificate.mode", resource, kind.Group)
	} else if err != nil {
		return fmt.Errorf("apply %s %s: %w", kind.Kind, o.GetName(), err)
	}
	body, err = result.Raw()
	if err == nil {
		err = json.Unmarshal(body, o)
	}
	if err != nil {
		return fmt.Errorf("decode %s %s: %w", kind.Kind, o.GetName(), err)
	}
	return nil
}

// notIssued says what cert-manager has to report, unless the Certificate is Ready as it now stands.
func notIssued(certificate *cmapi.Certificate) error {
	var messages []string
	for _, condition := range certificate.Status.Conditions {
		if condition.ObservedGeneration != 0 && condition.ObservedGeneration < certificate.Generation {
			continue
		}
		if condition.Type == cmapi.CertificateConditionReady && condition.Status == cmmeta.ConditionTrue {
			return nil
		}
		messages = append(messages, condition.Message)
	}
	issuer := certificate.Spec.IssuerRef
	return fmt.Errorf("%s %s has not issued Certificate %s: %s", cmp.Or(issuer.Kind, cmapi.IssuerKind), issuer.Name, certificate.Name,
		cmp.Or(strings.Join(messages, "; "), "cert-manager has not looked at it yet"))
}
