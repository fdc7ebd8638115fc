package source

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

// workspaceCopy is where a source holds what it uses of the pnpm workspace around it, laid
// out as it is there, so that each package still finds the versions that pnpm gave it.
const workspaceCopy = runtimes.NodeModules + "/.workspace"

// packagePath splits the path of a package into its node_modules and its name.
var packagePath = regexp.MustCompile(`^((?:.*/)?node_modules)/((?:@[^/]+/)?[^/.@][^/]*)$`)

// A workspace is the file system of a project, with that of its workspace at workspaceCopy.
type workspace struct {
	// project and root are folders on the disk, with no symlink in their paths.
	project, root string
}

// findWorkspace returns false unless a folder above dir is the root of a pnpm workspace.
func findWorkspace(dir string) (workspace, bool) {
	project, err := filepath.Abs(dir)
	if err == nil {
		project, err = filepath.EvalSymlinks(project)
	}
	for root := project; err == nil && root != filepath.Dir(root); {
		root = filepath.Dir(root)
		if _, err := os.Stat(filepath.Join(root, runtimes.NodeModules, ".pnpm")); err == nil {
			return workspace{project, root}, true
		}
	}
	return workspace{}, false
}

func (w workspace) onDisk(name string) string {
	if rest, ok := strings.CutPrefix(name+"/", workspaceCopy+"/"); ok {
		return filepath.Join(w.root, rest)
	}
	return filepath.Join(w.project, name)
}

// nameOf is the inverse of onDisk. It returns "" for a path outside the workspace, or for one that holds the project.
func (w workspace) nameOf(onDisk string) string {
	if name, err := filepath.Rel(w.project, onDisk); err == nil && filepath.IsLocal(name) {
		return filepath.ToSlash(name)
	} else if filepath.Base(name) == ".." {
		return ""
	}
	if name, err := filepath.Rel(w.root, onDisk); err == nil && filepath.IsLocal(name) {
		return path.Join(workspaceCopy, filepath.ToSlash(name))
	}
	return ""
}

func (w workspace) Open(name string) (fs.File, error)      { return os.Open(w.onDisk(name)) }
func (w workspace) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(w.onDisk(name)) }
func (w workspace) ReadLink(name string) (string, error)   { return os.Readlink(w.onDisk(name)) }

// addWorkspacePackages follows the links by which pnpm gives the project in dir its packages.
// Any other link that leads out is left for the packing to refuse.
func (t *tree) addWorkspacePackages(ctx context.Context, dir string) error {
	w, ok := findWorkspace(dir)
	if !ok {
		return nil
	}
	t.ReadLinkFS = w
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		var err error
		switch isLink := t.files[name].Mode().Type() == fs.ModeSymlink; {
		case isLink && packagePath.MatchString(name):
			err = t.follow(ctx, w, name)
		case !isLink && path.Dir(name) == runtimes.NodeModules+"/.bin":
			err = t.redirectShim(w, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// follow adds the package to which a link in the tree leads, and those that it depends on.
func (t *tree) follow(ctx context.Context, w workspace, link string) error {
	target, err := filepath.EvalSymlinks(w.onDisk(link))
	folder := w.nameOf(target)
	if info, statErr := os.Stat(target); err != nil || statErr != nil || !info.IsDir() || folder == "" {
		return nil //nolint:nilerr // It is no package of the workspace.
	}
	relative, err := filepath.Rel(path.Dir(link), folder)
	if err != nil {
		return err
	}
	t.links[link] = filepath.ToSlash(relative)
	if _, added := t.folders[folder]; added || !strings.HasPrefix(folder, workspaceCopy+"/") {
		return nil
	}
	// Its node_modules has the tools that it is developed with, so only what it depends on is taken.
	ignore := newIgnored()
	ignore.rules.AddPatterns([]byte("/"+runtimes.NodeModules), folder)
	inStore := packagePath.FindStringSubmatch(strings.TrimPrefix(folder, workspaceCopy+"/"))
	if inStore != nil {
		ignore = newIgnored()
		ignore.rules.AddPatterns([]byte("/"+runtimes.NodeModules+"/.bin"), folder)
	}
	if used, err := t.addFolder(ctx, folder, ignore); err != nil || !used {
		return err
	}
	if err := t.listInParents(folder); err != nil {
		return err
	}
	for _, dependency := range t.dependencyLinks(folder, inStore) {
		info, err := t.Lstat(dependency)
		if err != nil || info.Mode().Type() != fs.ModeSymlink || t.files[dependency] != nil {
			continue
		}
		if err := t.addFile(dependency, info); err != nil {
			return err
		}
		if err := t.listInParents(path.Dir(dependency)); err != nil {
			return err
		}
		if err := t.follow(ctx, w, dependency); err != nil {
			return err
		}
	}
	return nil
}

// dependencyLinks returns where pnpm would link what a package needs: beside a package in
// its store, and inside a member of the workspace.
func (t *tree) dependencyLinks(folder string, inStore []string) (links []string) {
	if inStore != nil {
		modules := path.Join(workspaceCopy, inStore[1])
		for _, scope := range append([]string{"."}, t.namesIn(modules)...) {
			if scope == "." || scope[0] == '@' {
				for _, name := range t.namesIn(path.Join(modules, scope)) {
					links = append(links, path.Join(modules, scope, name))
				}
			}
		}
		return links
	}
	var manifest struct {
		prepare.Manifest
		PeerDependencies map[string]any
	}
	text, _ := fs.ReadFile(t.ReadLinkFS, path.Join(folder, runtimes.StepPackage))
	_ = json.Unmarshal(charset.DecodeAny(text), &manifest) // What cannot be read lists nothing.
	for _, names := range []map[string]any{manifest.Dependencies, manifest.OptionalDependencies, manifest.PeerDependencies} {
		for _, name := range slices.Sorted(maps.Keys(names)) {
			if fs.ValidPath(name) {
				links = append(links, path.Join(folder, runtimes.NodeModules, name))
			}
		}
	}
	return links
}

func (t *tree) namesIn(folder string) (names []string) {
	entries, _ := fs.ReadDir(t.ReadLinkFS, folder) // What cannot be read lists nothing.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// listInParents makes a folder reachable from the top of the tree.
func (t *tree) listInParents(folder string) error {
	for ; folder != "."; folder = path.Dir(folder) {
		parent, name := path.Dir(folder), path.Base(folder)
		if slices.ContainsFunc(t.folders[parent], func(entry fs.DirEntry) bool { return entry.Name() == name }) {
			continue
		}
		info, err := t.Lstat(folder)
		if err != nil {
			return err
		}
		t.folders[parent] = append(t.folders[parent], renamedEntry{fs.FileInfoToDirEntry(info), name})
	}
	return nil
}

// A renamedEntry lets the workspace's root be listed as workspaceCopy.
type renamedEntry struct {
	fs.DirEntry
	name string
}

func (e renamedEntry) Name() string { return e.name }

// redirectShim changes a script in node_modules/.bin, which names its program by way of the workspace's root.
func (t *tree) redirectShim(w workspace, name string) error {
	up, err := filepath.Rel(path.Dir(filepath.ToSlash(w.onDisk(name))), w.root)
	if err != nil {
		return err
	}
	script, err := fs.ReadFile(t.ReadLinkFS, name)
	if old := []byte("/" + filepath.ToSlash(up) + "/"); bytes.Contains(script, old) {
		t.converted[name] = bytes.ReplaceAll(script, old, []byte("/../"+path.Base(workspaceCopy)+"/"))
	}
	return err
}
