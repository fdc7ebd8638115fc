// Package prepare says what must happen to a function's source before it can
// run. The builder, its Jobs, poolctl and the CLI have to agree on that.
package prepare

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

// maxInlinePeekBytes bounds what Needed spends on an archive that expands out of
// all proportion. The builder looks at the rest.
const maxInlinePeekBytes = 16 << 20

// Needed reports whether the function's code comes from the builder, by way of
// status.source. It is false only for inline code that needs no build, or for none.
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
		for name, manager := range runtimes.PackageManagers() {
			if declares(manager, []byte(source.Files[name])) {
				return true
			}
		}
		return false
	}
	// What else is wrong with an archive is told when it is unpacked.
	found, err := Dependencies(io.NewSectionReader(bytes.NewReader(source.Archive), 0, int64(len(source.Archive))), maxInlinePeekBytes)
	return len(found) > 0 || errors.Is(err, archive.ErrTooLong)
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

// Dependencies returns the files at the top of an archive that list something to
// install, in order. The limit is archive.Peek's.
func Dependencies(packed *io.SectionReader, limit int64) ([]string, error) {
	managers := runtimes.PackageManagers()
	files, err := archive.Peek(packed, limit, slices.Collect(maps.Keys(managers))...)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(name string, content []byte) bool { return !declares(managers[name], content) })
	return slices.Sorted(maps.Keys(files)), nil
}

// declares reports whether content, as the manager's file, lists something to install.
func declares(manager runtimes.PackageManager, content []byte) bool {
	text := charset.DecodeAny(content)
	return len(bytes.TrimSpace(text)) > 0 && manager.Declares(text)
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
