package loader

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"time"

	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/runtimes"
)

// Paths on the shared volume.
const (
	home           = ".simmer"
	loaderDir      = home + "/loader"
	supervisorPath = home + "/" + runtimes.Supervisor
	socketPath     = home + "/control.sock"
)

// awaitLimit is how long Await waits. The work takes milliseconds.
const awaitLimit = time.Minute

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
	const scratch = supervisorPath + ".tmp"
	if err := errors.Join(volume.RemoveAll(scratch), volume.RemoveAll(supervisorPath)); err != nil {
		return err
	}
	dst, err := volume.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	if err := errors.Join(err, dst.Chmod(0o755), dst.Close()); err != nil {
		return err
	}
	return volume.Rename(scratch, supervisorPath)
}

func isFolder(volume *os.Root, name string) bool {
	info, err := volume.Lstat(name)
	return err == nil && info.IsDir()
}

// listen opens the control socket to any UID. Binding follows symlinks, so the
// socket is made at the top of the volume, which cannot be swapped for one, and
// then moved.
func listen(volume *os.Root) (net.Listener, error) {
	scratch := "." + rand.Text()[:10]
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path.Join(volume.Name(), scratch)})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(volume.Chmod(scratch, 0o666), volume.RemoveAll(socketPath), volume.Rename(scratch, socketPath)); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Await returns once a fetcher has put the loader in dir and listens for it.
// As the fetcher's postStart hook, it holds back the runtime container till then.
func Await(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, awaitLimit)
	defer cancel()
	for {
		// The socket appears after the files do.
		conn, err := net.Dial("unix", filepath.Join(dir, socketPath))
		if err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the fetcher has not installed the loader; see the fetcher's log: %w", err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}
