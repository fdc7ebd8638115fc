package policy

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
)

// The API server's defaults, for a manifest that has not been through it.
const (
	DefaultMaxInstances = 32          // +limit=default-max-instances
	defaultTimeout      = time.Minute // +limit=default-call-timeout
)

var sourceAt = field.NewPath("spec", "source")

func (c *checker) function(function *v1alpha1.Function) {
	spec, at, limits := &function.Spec, field.NewPath("spec"), &c.Spec.Limits
	if !spec.Source.IsZero() {
		c.source(&spec.Source)
	}
	if len(spec.Command) > 0 {
		c.kind(at.Child("command"), "command")
	}
	if build := spec.Build; build != nil && !build.Disabled {
		c.build(build, at.Child("build"))
	}
	if instances := cmp.Or(spec.Scaling.MaxInstances, DefaultMaxInstances); limits.MaxInstances > 0 && instances > limits.MaxInstances {
		c.addViolation(at.Child("scaling", "maxInstances"), "%d is too many (allowed: at most %d)", instances, limits.MaxInstances)
	}
	timeout := ptr.Deref(spec.Timeout, metav1.Duration{Duration: defaultTimeout}).Duration
	if limits.Timeout != nil && timeout > limits.Timeout.Duration {
		c.addViolation(at.Child("timeout"), "%s is too long (allowed: at most %s)", timeout, limits.Timeout.Duration)
	}
}

func (c *checker) source(source *v1alpha1.Source) {
	rules := &c.Spec.Sources
	kind, size := describe(source)
	c.kind(sourceAt, kind)
	c.size(size)

	at := sourceAt.Child(kind)
	// An address may hold a signature, so only its host is repeated.
	host := func(e endpoint) { c.oneOf(at.Child("url"), "the host "+quote(e.String()), rules.Hosts, e.matches) }
	switch {
	case source.URL != nil:
		host(endpointOf(source.URL.URL))
		if rules.RequireDigest && source.URL.SHA256 == "" {
			c.addViolation(at.Child("sha256"), "a checksum is required (allowed: the 64 digits of the content's SHA-256)")
		}
	case source.Git != nil:
		host(gitEndpoint(source.Git.URL))
		if rules.RequireDigest && !prepare.IsCommit(source.Git.Ref) {
			c.addViolation(at.Child("ref"), "%s can move (allowed: all 40 digits of a commit)", quote(cmp.Or(source.Git.Ref, "HEAD")))
		}
	case source.OCI != nil:
		c.image(at.Child("image"), source.OCI.Image, v1alpha1.ImageRules{Images: rules.Registries, RequireDigest: rules.RequireDigest})
	}
}

func (c *checker) kind(at *field.Path, kind string) {
	if c.Spec.Sources.Kinds == nil {
		return
	}
	kinds := make([]string, len(c.Spec.Sources.Kinds))
	for i := range kinds {
		kinds[i] = string(c.Spec.Sources.Kinds[i])
	}
	c.oneOf(at, "the kind "+quote(kind), kinds, func(entry string) bool { return entry == kind })
}

// describe returns a source's kind, and its size if the spec shows that.
func describe(source *v1alpha1.Source) (kind string, size int64) {
	switch {
	case source.URL != nil:
		return "url", 0
	case source.Git != nil:
		return "git", 0
	case source.OCI != nil:
		return "oci", 0
	case source.ConfigMap != nil:
		return "configMap", 0
	case source.Upload != nil:
		return "upload", source.Upload.Size
	case len(source.Archive) > 0:
		return "archive", int64(len(source.Archive))
	}
	for _, text := range source.Files {
		size += int64(len(text))
	}
	return "files", size
}

// shortSSH finds the host, and any port, in git@git.example:shop.git and git.example:2222:shop.git.
var shortSSH = regexp.MustCompile(`^([^:]+(?::[0-9]{1,5})?):`)

func gitEndpoint(address string) endpoint {
	if short := shortSSH.FindStringSubmatch(address); short != nil && !strings.Contains(address, "://") {
		address = "ssh://" + short[1]
	}
	return endpointOf(address)
}

// CheckFetched checks the size that a source has turned out to have.
func (r Rules) CheckFetched(source *v1alpha1.Source, size int64) Violations {
	if kind, declared := describe(source); size <= declared || kind == "files" {
		return nil // Check has covered it.
	}
	return r.checkEach(func(c *checker) { c.size(size) })
}

func (c *checker) size(size int64) {
	if limit := c.Spec.Limits.SourceSize; limit != nil {
		// A copy, because a Quantity writes to itself when it is read.
		if limit := limit.DeepCopy(); limit.CmpInt64(size) < 0 {
			c.addViolation(sourceAt, "%d bytes is too large (allowed: at most %s)", size, &limit)
		}
	}
}

func (c *checker) build(build *v1alpha1.Build, at *field.Path) {
	if build.Image != "" {
		c.image(at.Child("image"), build.Image, c.Spec.Builds.ImageRules)
	}
	if !c.Spec.Builds.AllowRoot && mayBeRoot(build.SecurityContext) {
		c.addViolation(at.Child("securityContext"),
			"a build may not run as root (allowed: runAsNonRoot, or a runAsUser other than 0, without privileged)")
	}
}

// mayBeRoot counts a context that leaves the user to the image. With no context
// at all, the builder sees to it that the user is not root.
func mayBeRoot(security *corev1.SecurityContext) bool {
	switch {
	case security == nil:
		return false
	case ptr.Deref(security.Privileged, false):
		return true
	case security.RunAsUser != nil:
		return *security.RunAsUser == 0
	default:
		return !ptr.Deref(security.RunAsNonRoot, false)
	}
}
