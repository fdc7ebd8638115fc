package bucket

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
)

// A volume adds what the file driver leaves out.
type volume struct{ dir string }

func (v *volume) open() (*blob.Bucket, error) {
	objects, err := fileblob.OpenBucket(v.dir, &fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	if err != nil {
		return nil, err
	}
	// These are the writes that the last process did not finish.
	return objects, filepath.WalkDir(v.dir, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) == ".tmp" {
			err = os.Remove(name)
		}
		return err
	})
}

func (v *volume) move(from, to string) error {
	if err := os.MkdirAll(filepath.Join(v.dir, path.Dir(to)), 0o777); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(v.dir, from), filepath.Join(v.dir, to)); err != nil {
		return err
	}
	return v.syncFolders(to)
}

// syncFolders flushes every folder on the way to an object, since any may be new.
func (v *volume) syncFolders(name string) error {
	for name != "." {
		name = path.Dir(name)
		folder, err := os.Open(filepath.Join(v.dir, name))
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}

// walk replaces the driver's listing, which reads a folder from its start again for each page.
func (v *volume) walk(ctx context.Context, prefix string, visit func(Object)) error {
	folder, _ := path.Split(prefix)
	return fs.WalkDir(os.DirFS(v.dir), path.Clean(folder), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(name, prefix) {
			var info fs.FileInfo
			info, err = entry.Info()
			if err == nil {
				visit(Object{name, info.Size(), info.ModTime()})
			}
		}
		return cmp.Or(ignoreMissing(err), ctx.Err())
	})
}

func (v *volume) folders(parent string) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(v.dir, parent))
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, ignoreMissing(err)
}

// ignoreMissing is for a folder that nothing was ever written to, and a file that went while it was listed.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (v *volume) space() (Space, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(v.dir, &stat)
	return Space{Total: int64(stat.Blocks * uint64(stat.Bsize)), Free: int64(stat.Bavail * uint64(stat.Bsize))}, err
}
