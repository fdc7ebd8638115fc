package prepare

import (
	"bytes"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

const (
	maxManifestBytes = 1 << 20
	elfMagic         = "\x7fELF"
	linkMark         = "-> "
)

// A Project is as much of a source's files as tells what its default build must do.
type Project struct{ files *archive.Contents }

// Inline returns the project in a spec's files.
func Inline(files map[string]string) Project {
	contents := &archive.Contents{Files: map[string][]byte{}}
	for name, text := range files {
		if size, listed := want(name, !strings.Contains(name, "/")); listed {
			contents.Files[name] = []byte(text[:min(size, int64(len(text)))])
		}
	}
	return Project{contents}
}

// Packed returns the project in an archive. The limit is archive.Peek's.
func Packed(packed *io.SectionReader, limit int64) (Project, error) {
	contents, err := archive.Peek(packed, limit, want)
	return Project{contents}, err
}

// Unpacked returns the project in a folder.
func Unpacked(dir fs.FS) (Project, error) {
	contents, err := archive.PeekFolder(dir, want)
	return Project{contents}, err
}

// want is an archive.Want.
func want(name string, atTop bool) (int64, bool) {
	base, extension := path.Base(name), path.Ext(name)
	switch {
	case base == runtimes.StepPackage, base == wheelFile && isInside(name, runtimes.PythonPackages),
		atTop && slices.Contains([]string{runtimes.StepRequirements, runtimes.StepPyproject, runtimes.StepUV}, base):
		return maxManifestBytes, true
	case isInside(name, runtimes.NodeModules), isInside(name, runtimes.PythonPackages):
		return 0, slices.Contains(nativeExtensions, extension)
	case atTop:
		return int64(len(elfMagic)), true
	}
	return 0, extension == ".go" || extension == ".py" || isScript(name)
}

func isInside(name, folder string) bool { return strings.Contains("/"+name, "/"+folder+"/") }

// Survey returns, in order, the steps that the project calls for, and each folder
// of packages that can be used as it is in any image. Plan takes that list.
func (p Project) Survey() []string {
	found := p.steps()
	if i := slices.Index(found, runtimes.StepScript); i >= 0 && p.isPruned() {
		found = slices.Delete(found, i, i+1)
	}
	if slices.Contains(found, runtimes.StepPackage) && p.HasNodeModules(false) && !p.HasNativeNodeModules() {
		found = append(found, runtimes.NodeModules)
	}
	if p.pythonStep() != "" && p.HasPythonPackages() && !p.hasNativePythonPackages() {
		found = append(found, runtimes.PythonPackages)
	}
	slices.Sort(found)
	return found
}

// steps does not follow dependencies, and so is cheap enough for Needed.
func (p Project) steps() []string {
	return slices.Concat(p.pythonSteps(), p.nodeSteps(), p.goSteps())
}

// nameBytes returns the length of all the names that steps goes through.
func (p Project) nameBytes() (sum int) {
	for name := range p.files.Files {
		sum += len(name)
	}
	return sum
}

// Plan returns the steps of a survey that a pool of that runtime, which may be empty, needs.
// If the build runs in any case, it is left to see for itself what is installed.
func Plan(survey []string, runtimeName string, explicit bool) []string {
	runtime, _ := runtimes.Lookup(runtimeName)
	steps := slices.DeleteFunc(slices.Clone(survey), func(step string) bool { return !runtime.Takes(step) })
	drop := func(done ...string) {
		steps = slices.DeleteFunc(steps, func(step string) bool { return slices.Contains(done, step) })
	}
	if !explicit && slices.Contains(survey, runtimes.NodeModules) && !slices.Contains(steps, runtimes.StepScript) {
		drop(runtimes.StepPackage, runtimes.StepPNPM, runtimes.StepYarn)
	}
	// Fission's images do not look in that folder.
	if !explicit && slices.Contains(survey, runtimes.PythonPackages) && runtimeName != "" {
		drop(runtimes.StepRequirements, runtimes.StepPyproject, runtimes.StepUV)
	}
	return steps
}

// text returns a file at the top, however it was saved. For a symlink to a file that was
// not read it returns the target, which makes no sense, and so leaves the matter to the build.
func (p Project) text(name string) []byte {
	if target, isLink := p.files.Links[name]; isLink && len(p.files.Read(name)) <= len(elfMagic) {
		return []byte(linkMark + target)
	}
	return bytes.TrimSpace(charset.DecodeAny(p.files.Read(name)))
}

// own yields the project's own files: not its packages, nor what is hidden.
func (p Project) own() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range p.files.Files {
			if !isInside(name, runtimes.NodeModules) && !strings.Contains("/"+name, "/.") && !yield(name) {
				return
			}
		}
	}
}

func (p Project) hasOwn(matches func(name string) bool) bool {
	for name := range p.own() {
		if matches(name) {
			return true
		}
	}
	return false
}

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
