package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"

	"simmer.dev/simmer/internal/source/registry"
)

// The caller chooses the registry, so all that one sends is bounded.
const (
	// maxManifestBytes is also the most for a token, an index or an error.
	maxManifestBytes = 256 << 10 // +limit=image-manifest-bytes
	maxConfigBytes   = 4 << 20   // +limit=image-config-bytes
	// maxCommandBytes bounds what is remembered of an image. Each argument counts for argumentBytes more.
	maxCommandBytes = 16 << 10 // +limit=image-command-bytes
	argumentBytes   = 16
)

var errNoCommand = errors.New("has neither an entrypoint nor a command")

// describe asks an image's registry for its digest and its command.
func describe(ctx context.Context, ref name.Reference, access Access) (Image, error) {
	logins, roundTripper, err := access(ctx, ref.Context())
	if err != nil {
		return Image{}, err
	}
	limited := &limitedTransport{next: roundTripper}
	limited.maxBytes.Store(maxManifestBytes)
	found, err := registry.Get(ctx, ref, logins, limited)
	if err != nil {
		return Image{}, err
	}
	image, err := found.Image()
	if err != nil {
		return Image{}, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return Image{}, err
	}
	if size := manifest.Config.Size; size < 0 || size > maxConfigBytes {
		return Image{}, fmt.Errorf("its configuration has %d bytes, and the limit is %d", size, maxConfigBytes)
	}
	limited.maxBytes.Store(maxConfigBytes)
	configuration, err := image.RawConfigFile()
	if err != nil {
		return Image{}, err
	}
	command, err := commandOf(configuration)
	if err != nil {
		return Image{}, err
	}
	// An index is pinned whole, so that each node picks its own architecture.
	return Image{Name: fullName(ref), Pinned: fullName(ref.Context().Digest(found.Digest.String())), Command: command}, nil
}

// commandOf decodes nothing else, since a configuration's history can take many times its size.
func commandOf(configuration []byte) ([]string, error) {
	var file struct {
		Config struct{ Entrypoint, Cmd arguments }
	}
	if err := json.Unmarshal(configuration, &file); err != nil {
		return nil, fmt.Errorf("read its configuration: %w", err)
	}
	command := slices.Concat(file.Config.Entrypoint, file.Config.Cmd)
	size := len(command) * argumentBytes
	for _, argument := range command {
		size += len(argument)
	}
	switch {
	case size == 0:
		return nil, errNoCommand
	case size > maxCommandBytes:
		return nil, errLongCommand
	default:
		return command, nil
	}
}

var errLongCommand = fmt.Errorf("its entrypoint and command are longer than the limit of %d bytes", maxCommandBytes)

// arguments refuse to be decoded from a list that is plainly too long.
type arguments []string

func (a *arguments) UnmarshalJSON(text []byte) error {
	if len(text) > maxManifestBytes {
		return errLongCommand
	}
	return json.Unmarshal(text, (*[]string)(a))
}

// A limitedTransport fails the reading of a response beyond maxBytes.
type limitedTransport struct {
	next     http.RoundTripper
	maxBytes atomic.Int64
}

func (l *limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, l.maxBytes.Load())
	}
	return response, err
}
