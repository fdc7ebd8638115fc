// Package images turns the name of a function's image into a digest and an entrypoint.
package images

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"simmer.dev/simmer/internal/policy"
)

// An Image is what a name meant when the registry was asked.
type Image struct {
	// Name is the full name, and Pinned the same repository with a digest.
	Name   string `json:"name"`
	Pinned string `json:"pinned"`
	// Command is the image's entrypoint, followed by its default arguments.
	Command []string `json:"command"`
}

var notInID = regexp.MustCompile(`[^a-z0-9]+`)

// ID tells images apart in a way that is fit for a label, and for the name of a Service.
func (i Image) ID() string {
	repository, _, _ := strings.Cut(i.Pinned, "@")
	short := strings.Trim(fmt.Sprintf("%.32s", notInID.ReplaceAllString(path.Base(repository), "-")), "-")
	if short == "" || short[0] <= '9' {
		short = "fn" + short
	}
	sum := sha256.Sum256([]byte(i.Pinned))
	return fmt.Sprintf("%s-%x", short, sum[:8])
}

// ErrNotAllowed says that an image is not on the allow-list.
var ErrNotAllowed = errors.New("is not among the runner's allowed images")

// Names are the rules for what callers may call an image.
type Names struct {
	prefix  string
	allowed policy.ImageList
}

// NewNames returns rules that put prefix before a name without a slash. With
// an empty list, they allow every image.
func NewNames(prefix string, allowed policy.ImageList) (Names, error) {
	if prefix != "" {
		prefix = strings.TrimSuffix(prefix, "/") + "/"
	}
	return Names{prefix, allowed}, allowed.Validate()
}

// maxNameBytes has room for the longest host, repository, tag and digest.
const maxNameBytes = 1024 // +limit=image-name-bytes

var plainTag = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// Parse returns the reference that a caller means. A tag replaces the image's own.
func (n Names) Parse(image, tag string) (name.Reference, error) {
	if image == "" {
		return nil, errors.New("the request names no image")
	}
	if len(image) > maxNameBytes {
		return nil, fmt.Errorf("the image's name has %d bytes, and the limit is %d", len(image), maxNameBytes)
	}
	if !strings.Contains(image, "/") {
		image = n.prefix + image
	}
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, fmt.Errorf("%.300q is not the name of an image, such as registry.example/team/set-labels:v1", image)
	}
	if _, pinned := ref.(name.Digest); pinned && tag != "" {
		return nil, fmt.Errorf("%s has a digest, so it cannot be given a tag", image)
	}
	if tag != "" {
		if !plainTag.MatchString(tag) {
			return nil, fmt.Errorf("%.200q is not a tag; version ranges are not resolved, so name one version", tag)
		}
		ref = ref.Context().Tag(tag)
	}
	if len(n.allowed) > 0 && !n.allowed.Contains(fullName(ref)) {
		return nil, fmt.Errorf("%s %w", fullName(ref), ErrNotAllowed)
	}
	return ref, nil
}

// fullName spells Docker Hub as people and container runtimes do.
func fullName(ref interface{ Name() string }) string {
	if rest, ok := strings.CutPrefix(ref.Name(), name.DefaultRegistry+"/"); ok {
		return "docker.io/" + rest
	}
	return ref.Name()
}
