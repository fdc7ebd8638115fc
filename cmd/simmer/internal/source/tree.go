package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

// A tree is the part of a folder that is a function's code. It is a file system
// that holds the names in memory, and reads the contents from the disk.
type tree struct {
	fs.ReadLinkFS
	// files has the files and symlinks, and folders what each folder lists.
	files   map[string]fs.FileInfo
	folders map[string][]fs.DirEntry
	// converted has the files that are not sent as they are.
	converted map[string][]byte
	// links has the symlinks that are sent with another target.
	links map[string]string

	bytes int64
	// under is how much each top-level file and folder holds.
	under    map[string]usage
	warnings []string
}

type usage struct{ bytes, files int64 }

func newTree(dir string) *tree {
	return &tree{
		ReadLinkFS: os.DirFS(dir).(fs.ReadLinkFS),
		files:      map[string]fs.FileInfo{}, folders: map[string][]fs.DirEntry{},
		converted: map[string][]byte{}, links: map[string]string{}, under: map[string]usage{},
	}
}

// addProject adds the folder dir, which is the tree's own.
func (t *tree) addProject(ctx context.Context, dir string) error {
	if _, err := t.addFolder(ctx, ".", newIgnored()); err != nil {
		return err
	}
	t.warnOfShadowedSource()
	return t.addWorkspacePackages(ctx, dir)
}

// addFolder adds a folder's files, less those that are ignored, and reports whether there were any.
func (t *tree) addFolder(ctx context.Context, folder string, ignore ignored) (bool, error) {
	entries, err := fs.ReadDir(t.ReadLinkFS, folder)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return false, err
	}
	if err := ignore.load(t.ReadLinkFS, folder); err != nil {
		return false, err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if ignore.has(t.ReadLinkFS, name, entry.IsDir()) {
			continue
		}
		if entry.IsDir() {
			if used, err := t.addFolder(ctx, name, ignore); err != nil {
				return false, err
			} else if used {
				t.folders[folder] = append(t.folders[folder], entry)
			}
			continue
		}
		info, err := entry.Info()
		if err == nil {
			err = t.addFile(name, info)
		}
		if err != nil {
			return false, err
		}
	}
	return len(t.folders[folder]) > 0, nil
}

func (t *tree) addFile(name string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
		return fmt.Errorf("%s is not a file, folder or symlink; remove it, or list it in %s", name, ignoreFile)
	}
	t.files[name] = info
	t.folders[path.Dir(name)] = append(t.folders[path.Dir(name)], fs.FileInfoToDirEntry(info))
	top, _, _ := strings.Cut(name, "/")
	t.under[top] = usage{t.under[top].bytes + info.Size(), t.under[top].files + 1}
	t.bytes += info.Size()
	if t.bytes > archive.MaxBytes {
		return t.tooLarge(fmt.Sprintf("%d MiB", archive.MaxBytes>>20), func(u usage) int64 { return u.bytes })
	}
	if len(t.files)+len(t.folders) > archive.MaxEntries {
		return t.tooLarge(fmt.Sprintf("%d files and folders", archive.MaxEntries), func(u usage) int64 { return u.files })
	}
	if path.Base(name) == ".env" {
		t.warnings = append(t.warnings, name+" is part of the source, which anyone who can read the Function can read; list it in "+ignoreFile)
	}
	if info.Mode().IsRegular() && isCode(name) {
		return t.convert(name)
	}
	return nil
}

// convert makes UTF-8 of code in UTF-16, which no runtime reads. Other code is left
// for its interpreter to judge: a Python file may declare any encoding.
func (t *tree) convert(name string) error {
	data, err := fs.ReadFile(t.ReadLinkFS, name)
	if err != nil {
		return err
	}
	if text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data); err == nil {
		t.converted[name] = text
		t.warnings = append(t.warnings, name+" is UTF-16; the function gets it as UTF-8")
	}
	return nil
}

func (t *tree) tooLarge(limit string, measure func(usage) int64) error {
	largest := slices.MaxFunc(slices.Sorted(maps.Keys(t.under)), func(x, y string) int {
		return cmp.Compare(measure(t.under[x]), measure(t.under[y]))
	})
	return errors.New("it is over the limit of " + limit + ", with the most in " + largest +
		"; list what the function does not need in " + ignoreFile + ", or move it into the environment's image")
}

// isOneFolder reports whether a single folder holds everything.
func (t *tree) isOneFolder() bool {
	top := t.folders["."]
	return len(top) == 1 && top[0].IsDir()
}

// ReadDir implements fs.ReadDirFS.
func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) { return t.folders[name], nil }

// ReadLink implements fs.ReadLinkFS.
func (t *tree) ReadLink(name string) (string, error) {
	if target, ok := t.links[name]; ok {
		return target, nil
	}
	return t.ReadLinkFS.ReadLink(name)
}

// Open implements fs.FS.
func (t *tree) Open(name string) (fs.File, error) {
	if data, ok := t.converted[name]; ok {
		return convertedFile{bytes.NewReader(data), t.files[name]}, nil
	}
	return t.ReadLinkFS.Open(name)
}

type convertedFile struct {
	io.Reader
	info fs.FileInfo
}

func (f convertedFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (convertedFile) Close() error                 { return nil }

// isCode reports whether an interpreter reads the file, as Node.js does package.json.
func isCode(name string) bool {
	return slices.Contains(runtimes.Extensions(), strings.ToLower(path.Ext(name))) || path.Base(name) == runtimes.StepPackage ||
		prepare.IsTypeScript(name)
}
