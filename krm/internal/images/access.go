package images

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/source/registry"
)

// Credentials open private registries. They are read for each lookup, so they may be rotated.
type Credentials struct {
	// Secrets are those of the functions' namespace.
	Secrets corev1client.SecretInterface
	// PullSecrets names the ones that pods pull with. Each may also hold a ca.crt.
	PullSecrets func() []string
	// File is an optional .dockerconfigjson, which is copied to the Secret FileSecret.
	File, FileSecret string
	// RootsDir is an optional folder with a ca.crt or a ca.pem.
	RootsDir string
}

// Access implements the type of that name.
func (c Credentials) Access(ctx context.Context, repository name.Repository) ([]authn.Authenticator, http.RoundTripper, error) {
	roots, err := c.roots()
	if err != nil {
		return nil, nil, err
	}
	logins, err := c.fromFile(ctx, repository)
	if err != nil {
		return nil, nil, err
	}
	for _, secretName := range c.PullSecrets() {
		if c.File != "" && secretName == c.FileSecret {
			continue
		}
		secret, err := c.Secrets.Get(ctx, secretName, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			// Without its login the registry would refuse, and a good image be forgotten.
			return nil, nil, fmt.Errorf("read the pull secret %s: %w", secretName, err)
		}
		// As for the kubelet, a bad Secret does not stop an image that needs none.
		if err == nil {
			var more []authn.Authenticator
			more, err = registry.Logins(secret.Data[corev1.DockerConfigJsonKey], repository)
			logins = append(logins, more...)
			roots.AppendCertsFromPEM(secret.Data["ca.crt"])
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "A pull secret cannot be used", "secret", secretName)
		}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.DisableKeepAlives = &tls.Config{RootCAs: roots}, true
	transport.MaxResponseHeaderBytes = maxManifestBytes
	return logins, transport, nil
}

func (c Credentials) roots() (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil || c.RootsDir == "" {
		return roots, err
	}
	for _, file := range []string{"ca.crt", "ca.pem"} {
		if pem, err := os.ReadFile(filepath.Join(c.RootsDir, file)); err == nil && roots.AppendCertsFromPEM(pem) {
			return roots, nil
		}
	}
	return nil, fmt.Errorf("%s has no ca.crt or ca.pem with a certificate in it", c.RootsDir)
}

func (c Credentials) fromFile(ctx context.Context, repository name.Repository) ([]authn.Authenticator, error) {
	if c.File == "" {
		return nil, nil
	}
	content, err := os.ReadFile(c.File)
	if err != nil {
		return nil, fmt.Errorf("read the registries' logins: %w", err)
	}
	logins, err := registry.Logins(content, repository)
	if err != nil {
		return nil, fmt.Errorf("%s holds %w", c.File, err)
	}
	if err := c.copyToSecret(ctx, content); err != nil {
		return nil, fmt.Errorf("copy the registries' logins to the Secret %s: %w", c.FileSecret, err)
	}
	return logins, nil
}

// copyToSecret lets the kubelet pull with the file's logins.
func (c Credentials) copyToSecret(ctx context.Context, content []byte) error {
	data := map[string][]byte{corev1.DockerConfigJsonKey: content}
	secret, err := c.Secrets.Get(ctx, c.FileSecret, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = c.Secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: c.FileSecret}, Type: corev1.SecretTypeDockerConfigJson, Data: data,
		}, metav1.CreateOptions{})
	case err != nil:
	case secret.Type != corev1.SecretTypeDockerConfigJson:
		return errors.New("it exists, and is of another type")
	case !bytes.Equal(secret.Data[corev1.DockerConfigJsonKey], content):
		secret.Data = data
		_, err = c.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil // Another lookup was doing the same.
	}
	return err
}
