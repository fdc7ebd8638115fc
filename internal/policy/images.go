package policy

import (
	"errors"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
)

const dockerHub = "docker.io"

// A reference is an image's name in full, or an entry of a list of images.
type reference struct{ registry, repository, tag, digest string }

// splitReference reads a name as container runtimes do: python is docker.io/library/python.
func splitReference(text string) reference {
	ref := reference{registry: dockerHub}
	text, ref.digest, _ = strings.Cut(text, "@")
	if first, rest, ok := strings.Cut(text, "/"); ok && (isRegistry(first) || strings.Contains(first, ":")) {
		ref.registry, text = strings.ToLower(first), rest
	}
	ref.repository, ref.tag, _ = strings.Cut(text, ":")
	if ref.registry == "index."+dockerHub {
		ref.registry = dockerHub
	}
	if ref.registry == dockerHub && !strings.Contains(ref.repository, "/") && ref.repository != "*" {
		ref.repository = "library/" + ref.repository
	}
	return ref
}

func isRegistry(host string) bool {
	return strings.Contains(host, ".") || host == "localhost" || host == "*" || host != strings.ToLower(host)
}

func splitImageEntry(entry string) reference {
	if host, _, _ := strings.Cut(entry, ":"); !strings.Contains(entry, "/") && isRegistry(host) {
		entry += "/*"
	}
	return splitReference(entry)
}

// matches reports whether an entry of a list of images allows r.
func (r reference) matches(entry string) bool {
	pattern := splitImageEntry(entry)
	// A registry would resolve dot segments, and so leave the path that matched.
	if !splitEndpoint(r.registry).matches(pattern.registry) || path.Clean("/"+r.repository) != "/"+r.repository {
		return false
	}
	if parent, below := strings.CutSuffix(pattern.repository, "*"); below && !strings.HasPrefix(r.repository, parent) ||
		!below && r.repository != pattern.repository {
		return false
	}
	switch {
	case pattern.digest != "":
		return r.digest == pattern.digest
	case pattern.tag == "":
		return true
	case r.digest != "":
		return false // The digest decides what is pulled, whatever tag stands beside it.
	case r.tag == "":
		r.tag = "latest"
	}
	matched, _ := path.Match(pattern.tag, r.tag) // A bad pattern matches nothing.
	return matched
}

var (
	repositoryEntry = regexp.MustCompile(`^([a-z0-9][a-z0-9._-]*/)*([a-z0-9][a-z0-9._-]*|\*)$`)
	tagEntry        = regexp.MustCompile(`^[\w.*-]*$`)
	digestEntry     = regexp.MustCompile(`^(sha256:[0-9a-f]{64})?$`)
)

func checkImageEntry(entry string) error {
	pattern := splitImageEntry(entry)
	if checkHostEntry(pattern.registry) != nil || !repositoryEntry.MatchString(pattern.repository) ||
		!tagEntry.MatchString(pattern.tag) || !digestEntry.MatchString(pattern.digest) {
		return errors.New("must be written as registry.example, registry.example/base/*, registry.example/python or registry.example/python:3.*")
	}
	return nil
}

func (c *checker) image(at *field.Path, image string, rules v1alpha1.ImageRules) {
	ref := splitReference(image)
	c.oneOf(at, "the image "+quote(image), rules.Images, ref.matches)
	if rules.RequireDigest && ref.digest == "" {
		c.addViolation(at, "the image %s has no digest (allowed: NAME@sha256:DIGEST)", quote(image))
	}
}
