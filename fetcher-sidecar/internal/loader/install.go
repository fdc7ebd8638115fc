package loader

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/runtimes"
)

// Paths on the shared volume.
const (
	home           = ".simmer"
	loaderDir      = home + "/loader"
	supervisorPath = home + "/" + runtimes.Supervisor
	addressPath    = home + "/control.json"
)

// install writes the supervisor and the loader's files, unless an earlier run of the
// fetcher did: they may be running.
//
// After a restart the function may have left anything on the volume. Nothing is
// read from it, and volume keeps every write inside it.
func install(ctx context.Context, volume *os.Root, runtime runtimes.Runtime) error {
	if !isFolder(volume, home) {
		if err := errors.Join(volume.RemoveAll(home), volume.Mkdir(home, 0o755), volume.Chmod(home, 0o755)); err != nil {
			return err
		}
	}
	if err := installSupervisor(volume); err != nil {
		return err
	}
	if !runtime.Interpreted() || isFolder(volume, loaderDir) {
		return nil
	}
	if err := volume.RemoveAll(loaderDir); err != nil {
		return err
	}
	loader, files := runtime.Loader(), map[string][]byte{}
	err := fs.WalkDir(loader, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name], err = fs.ReadFile(loader, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return archive.WriteFiles(ctx, volume, loaderDir, files)
}

// installSupervisor has the kernel do the copying, so that the megabytes never enter the fetcher's heap.
func installSupervisor(volume *os.Root) error {
	if info, err := volume.Lstat(supervisorPath); err == nil && info.Mode().IsRegular() {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	src, err := os.Open(filepath.Join(filepath.Dir(self), runtimes.Supervisor))
	if err != nil {
		return fmt.Errorf("the fetcher's image lacks the supervisor: %w", err)
	}
	defer src.Close()
	return replace(volume, supervisorPath, src, 0o755)
}

// replace puts a whole file in the place of whatever has that name.
func replace(volume *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	scratch := name + ".tmp"
	if err := errors.Join(volume.RemoveAll(scratch), volume.RemoveAll(name)); err != nil {
		return err
	}
	dst, err := volume.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, content)
	if err := errors.Join(err, dst.Chmod(mode), dst.Close()); err != nil {
		return err
	}
	return volume.Rename(scratch, name)
}

func isFolder(volume *os.Root, name string) bool {
	info, err := volume.Lstat(name)
	return err == nil && info.IsDir()
}
