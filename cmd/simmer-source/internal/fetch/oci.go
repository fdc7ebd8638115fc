package fetch

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/source/registry"
)

// The annotations with which ORAS names a layer's file, and marks a packed folder.
const (
	annotationTitle  = "org.opencontainers.image.title"
	annotationUnpack = "io.deis.oras.content.unpack"
)

func (f *fetcher) oci(ctx context.Context, source *v1alpha1.OCISource) (Result, error) {
	fmt.Fprintln(f.log, "Pulling", source.Image)
	found, err := f.find(ctx, source)
	if err != nil {
		return Result{}, err
	}
	image, err := found.Image()
	if err != nil {
		return Result{}, pullFailure(source.Image, err)
	}
	manifest, err := image.Manifest()
	if err != nil {
		return Result{}, pullFailure(source.Image, err)
	}
	result, folder := Result{Resolved: found.Digest.String()}, folderOf(source.Path)
	titled := slices.ContainsFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.Annotations[annotationTitle] != "" })
	switch {
	case manifest.Config.MediaType.IsConfig() && !titled:
		result.Path, err = f.packEntries(ctx, func(tw *tar.Writer) error {
			flat := mutate.Extract(image)
			defer flat.Close()
			return selectFolder(folder, func(s *selection) error { return s.copy(tw, flat) })
		})
	case len(manifest.Layers) == 1:
		result.Path, result.FileName, err = f.pullFile(ctx, image, manifest.Layers[0], folder)
	default:
		result.Path, err = f.packEntries(ctx, func(tw *tar.Writer) error {
			return selectFolder(folder, func(s *selection) error { return s.copyLayers(tw, image, manifest.Layers) })
		})
	}
	if err != nil {
		return Result{}, pullFailure(source.Image, err)
	}
	return result, nil
}

func (f *fetcher) find(ctx context.Context, source *v1alpha1.OCISource) (*remote.Descriptor, error) {
	var options []name.Option
	if source.Insecure {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(source.Image, options...)
	if err != nil {
		return nil, prepare.Fail(api.ReasonInvalidSource, "%v", err)
	}
	logins, err := f.logins(ref.Context())
	if err != nil {
		return nil, err
	}
	base, err := f.transport()
	if err != nil {
		return nil, err
	}
	// The library would use plain HTTP unasked for a private address.
	guarded := roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme != "https" && !source.Insecure {
			return nil, errors.New("plain HTTP is not allowed; set insecure if the registry has no TLS")
		}
		return base.RoundTrip(req)
	})
	found, err := registry.Get(ctx, ref, logins, f.confine(guarded, ref.Context().RegistryStr()))
	if err != nil {
		return nil, pullFailure(source.Image, err)
	}
	return found, nil
}

func (f *fetcher) logins(repository name.Repository) ([]authn.Authenticator, error) {
	var logins []authn.Authenticator
	for i, values := range f.credentials {
		found, err := registry.Logins(values[".dockerconfigjson"], repository)
		if err != nil {
			return nil, fmt.Errorf("the Secret %q has %w", f.Source.OCI.PullSecrets[i].Name, err)
		}
		logins = append(logins, found...)
	}
	return logins, nil
}

func pullFailure(image string, err error) error {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		switch refusal.StatusCode {
		case http.StatusNotFound:
			return prepare.Fail(api.ReasonSourceNotFound, "the registry has no image %s; push it, or correct its name", image)
		case http.StatusUnauthorized, http.StatusForbidden:
			return fmt.Errorf("the registry refused to give out %s; check its name and pullSecrets", image)
		}
	}
	return fmt.Errorf("pull %s: %w", image, err)
}

// pullFile pulls an artifact whose one layer is an archive, or the code itself.
func (f *fetcher) pullFile(ctx context.Context, image v1.Image, descriptor v1.Descriptor, folder string) (file, fileName string, err error) {
	file, _, err = f.create("layer", func(w io.Writer) error {
		return readLayer(image, descriptor, v1.Layer.Compressed, func(content io.Reader) error {
			_, err := io.Copy(w, content)
			return err
		})
	})
	switch {
	case err != nil:
	case !isArchive(file):
		fileName = prepare.FileName(descriptor.Annotations[annotationTitle])
	case folder != ".":
		file, err = f.repack(ctx, file, folder)
	}
	return file, fileName, err
}

func readLayer(image v1.Image, descriptor v1.Descriptor, open func(v1.Layer) (io.ReadCloser, error), read func(io.Reader) error) error {
	layer, err := image.LayerByDigest(descriptor.Digest)
	if err != nil {
		return err
	}
	content, err := open(layer)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := read(content); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, content) // The digest is checked at the end.
	return err
}
