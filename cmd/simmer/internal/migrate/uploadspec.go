package migrate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// uploadScheme starts the URL by which a Package names an ArchiveUploadSpec.
const uploadScheme = "archive://"

// An uploadSpec is files beside a specs folder.
type uploadSpec struct {
	doc   *document
	local *local
	used  bool
}

func uploadKey(name string) types.NamespacedName { return types.NamespacedName{Name: name} }

// globLiteral keeps a folder's own name from being taken for a pattern.
var globLiteral = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// localPath reads a path that may have been written on Windows.
func localPath(name string) string { return filepath.FromSlash(strings.ReplaceAll(name, `\`, "/")) }

func (c *converter) uploadSpec(d *document) {
	root := localPath(d.root.text("rootdir"))
	if !filepath.IsAbs(root) {
		root = filepath.Join(d.project, root)
	}
	if exclude := read[[]string](d.root, "exclude"); len(exclude) > 0 {
		d.root.report(Check, "exclude", "Fission does not apply it, so neither is it applied here; see that the code holds nothing private")
	}
	var matches []string
	for _, pattern := range read[[]string](d.root, "include") {
		found, err := filepath.Glob(filepath.Join(globLiteral.Replace(root), localPath(pattern)))
		if err != nil {
			d.skip("include has the pattern %q: %v", pattern, err)
		} else if len(found) == 0 {
			d.skip("its files are missing: nothing in the folder %s matches %q; build or restore them", root, pattern)
		}
		matches = append(matches, found...)
	}
	if d.skipped != nil {
		return
	}
	slices.Sort(matches)
	staged, err := c.stageFiles(slices.Compact(matches))
	if err != nil {
		d.skip("%v", err)
		return
	}
	c.uploadSpecs[d.key.Name] = &uploadSpec{doc: d, local: staged}
}

// stageFiles lays out files as Fission packs them: a lone file as it is, and
// otherwise each file or folder at the top, under its own name.
func (c *converter) stageFiles(matches []string) (*local, error) {
	if len(matches) == 0 {
		return nil, errors.New("it includes no files")
	}
	dir, err := os.MkdirTemp(c.Scratch, "")
	if err != nil {
		return nil, err
	}
	for _, match := range matches {
		info, err := os.Stat(match)
		if err != nil {
			return nil, err
		}
		// A path such as ".." has no name until it is made absolute.
		match, err = filepath.Abs(match)
		if err != nil {
			return nil, err
		}
		target := filepath.Join(dir, filepath.Base(match))
		if _, err := os.Lstat(target); err == nil {
			return nil, fmt.Errorf("it includes two things named %s, which would be one in the archive", filepath.Base(match))
		}
		switch {
		case info.IsDir():
			err = os.CopyFS(target, os.DirFS(match))
		case !info.Mode().IsRegular():
			err = errors.New("not a file or folder")
		case len(matches) == 1:
			return &local{path: match, name: filepath.Base(match)}, nil
		default:
			err = copyFile(target, match, info.Mode())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", match, err)
		}
	}
	return &local{path: dir, shape: folder}, nil
}

func copyFile(to, from string, mode fs.FileMode) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|mode&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
