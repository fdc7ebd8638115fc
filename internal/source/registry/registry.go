// Package registry finds images in registries, with logins as the kubelet uses them.
package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Get tries each login in turn, and then none. It returns the first failure if
// all fail. Of an index, the descriptor's Image is the one for this architecture.
func Get(ctx context.Context, ref name.Reference, logins []authn.Authenticator, transport http.RoundTripper) (*remote.Descriptor, error) {
	var first error
	for _, login := range append(logins, authn.Anonymous) {
		found, err := remote.Get(ref, remote.WithContext(ctx), remote.WithAuth(login), remote.WithTransport(transport),
			remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
		if err == nil {
			return found, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// Logins returns those in a .dockerconfigjson that apply to a repository.
func Logins(dockerConfig []byte, repository name.Repository) ([]authn.Authenticator, error) {
	var config struct{ Auths map[string]authn.AuthConfig }
	// The parser's own error could quote the Secret.
	if json.Unmarshal(dockerConfig, &config) != nil {
		return nil, errors.New("no valid .dockerconfigjson; make it with kubectl create secret docker-registry")
	}
	var logins []authn.Authenticator
	for scope, login := range config.Auths {
		if covers(scope, repository) {
			logins = append(logins, authn.FromConfig(login))
		}
	}
	return logins, nil
}

// covers reports whether a key of a Docker configuration, such as *.example.com/team
// or https://example.com/v1/, applies to a repository.
func covers(scope string, repository name.Repository) bool {
	scope = strings.TrimPrefix(strings.TrimPrefix(scope, "https://"), "http://")
	host, prefix, _ := strings.Cut(strings.TrimSuffix(scope, "/"), "/")
	if registry, err := name.NewRegistry(host); err == nil {
		host = registry.RegistryStr()
	}
	// As slashes, dots stop a wildcard at the end of its label.
	labels := strings.NewReplacer(".", "/").Replace
	matches, _ := path.Match(labels(host), labels(repository.RegistryStr())) // A bad pattern matches nothing.
	return (matches || host == repository.RegistryStr()) &&
		(prefix == "" || prefix == "v1" || prefix == "v2" || strings.HasPrefix(repository.RepositoryStr()+"/", prefix+"/"))
}
