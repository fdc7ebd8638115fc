// Package prepare says what must happen to a function's source before it can
// run. The builder, its Jobs, poolctl and the CLI have to agree on that.
package prepare

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/spec/identity"
)

// These bound what Needed spends on an archive that expands out of all proportion, since
// poolctl asks at each change to a Function. The builder looks at the rest.
const (
	maxInlinePeekBytes = 16 << 20
	maxInlineNameBytes = 256 << 10
)

// Needed reports whether a spec's code comes from the builder, by way of status.source.
// It is false only for inline code that calls for no step of a build, or for no code.
func Needed(spec *v1alpha1.FunctionSpec) bool {
	source := &spec.Source
	switch {
	case source.IsZero():
		return false
	case len(source.Files) == 0 && len(source.Archive) == 0, Explicit(spec.Build):
		return true
	case spec.Build != nil && spec.Build.Disabled:
		return false
	case len(source.Files) > 0:
		return len(Inline(source.Files).steps()) > 0
	}
	// What else is wrong with an archive is told when it is unpacked.
	project, err := Packed(io.NewSectionReader(bytes.NewReader(source.Archive), 0, int64(len(source.Archive))), maxInlinePeekBytes)
	return err == nil && (project.nameBytes() > maxInlineNameBytes || len(project.steps()) > 0) || errors.Is(err, archive.ErrTooLong)
}

// NeededFor is Needed for a stored Function. A spec that has become a revision without
// the builder stays that revision, whatever a later Simmer would make of its files.
func NeededFor(function *v1alpha1.Function) bool {
	if !Needed(&function.Spec) {
		return false
	}
	status := &function.Status
	known := []string{status.LatestRevision, status.LastLoadedRevision, status.Revision}
	return !slices.Contains(known, identity.Name(identity.Of(function)))
}

// Explicit reports whether a build, which may be nil, runs whatever files the source has.
func Explicit(build *v1alpha1.Build) bool {
	return build != nil && !build.Disabled && (len(build.Command) > 0 || build.Image != "")
}

// BuildTimeout returns how long a build, which may be nil, may take.
func BuildTimeout(build *v1alpha1.Build) time.Duration {
	if build == nil || build.Timeout == nil {
		return 10 * time.Minute
	}
	return build.Timeout.Duration
}

// FileName names the file that an address leads to.
func FileName(address string) string {
	if u, err := url.Parse(address); err == nil {
		if name := path.Base(u.Path); fs.ValidPath(name) && name != "." {
			return name
		}
	}
	return "main"
}
