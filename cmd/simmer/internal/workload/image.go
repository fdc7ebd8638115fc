package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/source/registry"
)

// registryTimeout ends the wait for a registry that only the cluster can reach.
const registryTimeout = 30 * time.Second

// An Image is what an image's configuration says of its program.
type Image struct {
	Entrypoint, Cmd, Env []string
	// Ports are the TCP ports that it exposes.
	Ports []int32
}

func (i Image) variable(name string) string {
	for _, pair := range slices.Backward(i.Env) {
		if text, ok := strings.CutPrefix(pair, name+"="); ok {
			return text
		}
	}
	return ""
}

// An ImageReader returns the configuration of one of a pod's images.
type ImageReader func(ctx context.Context, namespace string, pod *corev1.PodSpec, image string) (Image, error)

// FromRegistry returns an ImageReader that asks the image's registry. It tries the pod's
// pull secrets if there is a cluster, then the user's own Docker login, and then none.
func FromRegistry(cluster client.Reader) ImageReader {
	return func(ctx context.Context, namespace string, pod *corev1.PodSpec, image string) (Image, error) {
		ref, err := name.ParseReference(image)
		if err != nil {
			return Image{}, err
		}
		ctx, cancel := context.WithTimeout(ctx, registryTimeout)
		defer cancel()

		// A login that cannot be had matters only if the others fail.
		var logins []authn.Authenticator
		var missing error
		if cluster != nil {
			logins, missing = pullLogins(ctx, cluster, namespace, pod, ref.Context())
		}
		if own, err := authn.Resolve(ctx, authn.DefaultKeychain, ref.Context()); err != nil {
			missing = errors.Join(missing, fmt.Errorf("read your Docker login: %w", err))
		} else if own != authn.Anonymous {
			logins = append(logins, own)
		}
		found, err := registry.Get(ctx, ref, logins, http.DefaultTransport)
		if err != nil {
			return Image{}, errors.Join(err, missing)
		}
		return configurationOf(found)
	}
}

// pullLogins returns the logins that the kubelet would try.
func pullLogins(ctx context.Context, cluster client.Reader, namespace string, pod *corev1.PodSpec, repository name.Repository) ([]authn.Authenticator, error) {
	var errs []error
	secrets := pod.ImagePullSecrets
	if len(secrets) == 0 {
		var account corev1.ServiceAccount
		err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: cmp.Or(pod.ServiceAccountName, "default")}, &account)
		secrets, errs = account.ImagePullSecrets, append(errs, client.IgnoreNotFound(err))
	}
	var logins []authn.Authenticator
	for _, ref := range secrets {
		var secret corev1.Secret
		var more []authn.Authenticator
		err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &secret)
		if err == nil {
			more, err = registry.Logins(dockerConfig(&secret), repository)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("pull secret %s: %w", ref.Name, err))
		}
		logins = append(logins, more...)
	}
	return logins, errors.Join(errs...)
}

// dockerConfig also takes the older form, which OpenShift gives each ServiceAccount.
func dockerConfig(secret *corev1.Secret) []byte {
	if auths, ok := secret.Data[corev1.DockerConfigKey]; ok {
		return fmt.Appendf(nil, `{"auths": %s}`, auths)
	}
	return secret.Data[corev1.DockerConfigJsonKey]
}

func configurationOf(found *remote.Descriptor) (Image, error) {
	image, err := linuxImage(found)
	if err != nil {
		return Image{}, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return Image{}, err
	}
	configuration := Image{Entrypoint: file.Config.Entrypoint, Cmd: file.Config.Cmd, Env: file.Config.Env}
	for exposed := range file.Config.ExposedPorts {
		if number := parsePort(strings.TrimSuffix(exposed, "/tcp")); number != 0 {
			configuration.Ports = append(configuration.Ports, number)
		}
	}
	slices.Sort(configuration.Ports)
	return configuration, nil
}

// linuxImage takes any architecture from an index, since this machine's need not be the cluster's.
func linuxImage(found *remote.Descriptor) (v1.Image, error) {
	if !found.MediaType.IsIndex() {
		return found.Image()
	}
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, entry := range manifest.Manifests {
		if entry.Platform == nil || entry.Platform.OS == "linux" {
			return index.Image(entry.Digest)
		}
	}
	return nil, errors.New("it is not built for Linux")
}
