package source

import (
	"context"
	"io/fs"
	"os"
)

// Walk visits the files and folders in dir that are not ignored, a folder before
// what it holds. Names are relative to dir, with slashes. visit may return
// fs.SkipDir for a folder.
func Walk(ctx context.Context, dir string, visit func(name string, entry fs.DirEntry) error) error {
	disk, ignore := os.DirFS(dir), newIgnored()
	return fs.WalkDir(disk, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case name != "." && ignore.has(disk, name, entry.IsDir()):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if err := visit(name, entry); err != nil || !entry.IsDir() {
			return err
		}
		return ignore.load(disk, name)
	})
}
