package migrate

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/source"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/runtimes"
)

const maxFileNameBytes = 255

// A shape decides how code lies in a pod.
type shape int

const (
	otherFile shape = iota
	textFile        // that fits in a manifest
	zipFile
	jarFile
	folder
)

// A local is code on this machine.
type local struct {
	path  string
	shape shape
	// name is a file's own, which Fission does not keep for a literal.
	name string
}

func (l *local) checksum() (sum string, size int64, err error) {
	hash := sha256.New()
	err = l.withContent(func(content *io.SectionReader) (err error) {
		size, err = io.Copy(hash, content)
		return err
	})
	return hex.EncodeToString(hash.Sum(nil)), size, err
}

// withContent calls use with the content of a file.
func (l *local) withContent(use func(*io.SectionReader) error) error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(file, 0, info.Size()))
}

// inspect learns the shape of the code, and reports the hazards in it.
func (l *local) inspect(d *document, built bool) error {
	if l.shape == folder {
		return scanCode(d, os.DirFS(l.path), built)
	}
	return l.withContent(func(content *io.SectionReader) error {
		// Fission too goes by the content, not by the name.
		if archive.Detect(content) == archive.Zip {
			l.shape = zipFile
			if archive.ZipHas(content, "META-INF/MANIFEST.MF") {
				l.shape = jarFile
			}
			files, err := zip.NewReader(content, content.Size())
			if err == nil {
				err = scanCode(d, files, built)
			}
			if err != nil {
				d.report(Check, "", "its zip could not be searched: %v", err)
			}
			return nil
		}
		if content.Size() > v1alpha1.MaxInlineSourceBytes {
			return nil
		}
		text, err := io.ReadAll(content)
		if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return err
		}
		scanText(d, cmp.Or(l.name, "its code"), string(text), codeHazards)
		// Its name is not settled yet, so this allows for the longest.
		if source.FitsManifest(&v1alpha1.Source{Files: map[string]string{strings.Repeat("x", maxFileNameBytes): string(text)}}) {
			l.shape = textFile
		}
		return nil
	})
}

// pack returns the source of a function that has the code of p, and fits its handler to that.
func (c *converter) pack(d *document, spec *v1alpha1.FunctionSpec, p *codePackage, env *environment) (source.Code, error) {
	if env == nil {
		env = &environment{}
	}
	l := p.local
	if env.keepArchive && !p.isSource && (l == nil || l.shape == folder || l.shape == zipFile) {
		d.report(Check, "", "its environment has keeparchive, but Simmer keeps only a JAR whole, and unpacks any other zip")
	}
	switch {
	case l == nil:
		return source.Code{Source: *p.remote.DeepCopy()}, nil
	case l.shape == otherFile && !env.hasLoader():
		return l.verbatim(fileName(l.name, spec, env), p.isSource)
	}

	location := l.path
	if l.shape != folder {
		name := "code.zip"
		if l.shape == textFile || l.shape == otherFile {
			name = fileName(l.name, spec, env)
		}
		dir, err := os.MkdirTemp(c.Scratch, "")
		if err != nil {
			return source.Code{}, err
		}
		location = filepath.Join(dir, name)
		if err := copyFile(location, l.path, 0); err != nil {
			return source.Code{}, err
		}
	}
	code, err := source.ReadForManifest(c.ctx, location, c.Scratch)
	for _, warning := range code.Warnings {
		p.doc.report(Check, "", "%s", warning)
	}
	return code, errors.Unwrap(err) // The rest names the staged copy.
}

// verbatim makes a source of a file's very bytes. In a zip, Fission's servers would get a folder.
func (l *local) verbatim(name string, built bool) (code source.Code, err error) {
	sum, size, err := l.checksum()
	if err != nil {
		return code, err
	}
	if size <= v1alpha1.MaxInlineSourceBytes && !built { // A build unpacks what is inline.
		code.Source.Archive, err = os.ReadFile(l.path)
		if err != nil || source.FitsManifest(&code.Source) {
			return code, err
		}
	}
	return source.Code{Source: v1alpha1.Source{Upload: &v1alpha1.UploadSource{SHA256: sum, Size: size, FileName: name}}, Upload: l.path}, nil
}

// fileName names a function's only file. Fission's servers load such a file
// whatever the handler calls it. Simmer's loaders look for it by name, so there
// the handler is made to fit.
func fileName(own string, spec *v1alpha1.FunctionSpec, env *environment) string {
	language, _ := runtimes.Lookup(env.style.runtime)
	extension := path.Ext(language.DefaultFile)
	if !env.hasLoader() {
		return cmp.Or(own, "main"+extension)
	}
	if !language.Interpreted() {
		spec.Handler = ""
		return cmp.Or(own, "main")
	}
	if slices.Contains(language.Extensions, path.Ext(own)) {
		extension = path.Ext(own)
	}
	module, _, _ := strings.Cut(own, ".")
	module = cmp.Or(module, "main")

	var export string
	if parts := strings.Split(spec.Handler, "."); language.Name == api.RuntimePython {
		export = parts[len(parts)-1]
	} else if len(parts) > 1 {
		export = parts[1] // A bare word is a file's name.
	}
	spec.Handler = ""
	if export != "" && "."+export != extension {
		spec.Handler = fmt.Sprintf("%s.%s", module, export)
	}
	return module + extension
}
