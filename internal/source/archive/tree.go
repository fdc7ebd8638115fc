package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// folderMode lets a function write beside its code under any UID.
const folderMode = 0o777

// An entry is one member of an archive, with nothing checked yet.
type entry struct {
	name string
	mode fs.FileMode
	// size is what the archive declares. The zip and tar readers hold content to it.
	size    int64
	content io.Reader
	// target is where a symlink points, or the entry that a hard link repeats.
	target   string
	hardLink bool
}

// A tree is a folder that is being filled.
type tree struct {
	root  *os.Root
	limit limits
	// dryRun has each entry checked, and nothing written.
	dryRun bool

	// masked is true if the umask takes bits off new entries, which then need a chmod.
	masked bool

	used     limits
	files    int
	folders  int
	hasLinks bool
	// folder is the last folder made or found. Entries come folder by folder,
	// so it saves nearly every check of a parent.
	folder string
	// open is the folder of the last file, and openName its path. Going through
	// root would open every folder on the way again, for each file.
	open     *os.Root
	openName string
	buffer   []byte
}

// add writes one entry.
func (t *tree) add(ctx context.Context, e entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.used.add(t.limit, e.name, e.size); err != nil {
		return err
	}
	name, err := cleanName(e.name)
	switch {
	case err != nil || isOSMetadata(name):
		return err
	case t.dryRun:
		return t.check(ctx, name, e)
	case e.mode.IsDir() || strings.HasSuffix(slashes(e.name), "/") && e.size == 0:
		return t.makeFolder(name)
	case name == ".":
		return fmt.Errorf("%.200q is not a name for a file; rename it", e.name)
	}
	if err := t.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	t.files++
	err = t.create(ctx, name, e)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := t.root.Lstat(name); err == nil && info.IsDir() {
		return typeConflict(name)
	}
	if err := t.root.Remove(name); err != nil {
		return err
	}
	return t.create(ctx, name, e)
}

// create fails with fs.ErrExist, having read no content, if name is taken.
func (t *tree) create(ctx context.Context, name string, e entry) error {
	switch {
	case e.hardLink:
		return t.createHardLink(name, e.target)
	case e.mode.Type() == fs.ModeSymlink:
		target := normalizeName(e.target)
		if target == "" || len(target) > maxPathBytes || strings.ContainsRune(target, 0) {
			return fmt.Errorf("symlink %.200q has no usable target; remove it", name)
		}
		t.hasLinks = true
		return t.root.Symlink(target, name)
	case e.mode.IsRegular():
		return t.createFile(ctx, name, e)
	default:
		return special(name)
	}
}

func (t *tree) createFile(ctx context.Context, name string, e entry) error {
	if err := t.openFolder(path.Dir(name)); err != nil {
		return err
	}
	// O_NONBLOCK means nothing to a file, but saves the four calls with which Go would set and clear it.
	f, err := t.open.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, fileMode(e.mode))
	if err != nil {
		return err
	}
	if want := int(min(e.size+1, 128<<10)); len(t.buffer) < want {
		t.buffer = make([]byte, want)
	}
	// Hiding the file's ReadFrom keeps it from allocating a buffer for each entry.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, contextReader{ctx, e.content}, t.buffer)
	if err != nil {
		err = damaged(fmt.Sprintf("%.200q", name), err)
	}
	if err == nil && t.masked {
		err = f.Chmod(fileMode(e.mode))
	}
	return errors.Join(err, f.Close())
}

// openFolder opens a folder that makeFolder has checked. No entry ever replaces one.
func (t *tree) openFolder(folder string) (err error) {
	if t.open == nil || t.openName != folder {
		t.closeFolder()
		t.openName = folder
		t.open, err = t.root.OpenRoot(folder)
	}
	return err
}

func (t *tree) closeFolder() {
	if t.open != nil {
		t.open.Close()
	}
}

func (t *tree) createHardLink(name, target string) error {
	if original, err := cleanName(target); err == nil {
		if info, err := t.root.Lstat(original); err == nil && !info.IsDir() {
			if original == name {
				return nil // GNU tar writes this for a file that it is given twice.
			}
			return t.root.Link(original, name)
		}
	}
	return fmt.Errorf("%.200q is a hard link to %.200q, which is not a file in the archive; replace it with a copy", name, target)
}

// makeFolder makes name and its parents. None may be a symlink, so no entry is
// ever written through one.
func (t *tree) makeFolder(name string) error {
	if name == "." || strings.HasPrefix(t.folder+"/", name+"/") {
		return nil
	}
	parent := path.Dir(name)
	if err := t.makeFolder(parent); err != nil {
		return err
	}
	err := t.root.Mkdir(name, folderMode)
	if errors.Is(err, fs.ErrExist) {
		err = t.requireFolder(name)
	} else if err == nil {
		err = t.finishFolder(name)
	}
	if err == nil {
		t.folder = name
	}
	return err
}

func (t *tree) requireFolder(name string) error {
	info, err := t.root.Lstat(name)
	if err == nil && !info.IsDir() {
		return typeConflict(name)
	}
	return err
}

// finishFolder finishes a new folder. An archive need not list them, so they have their own count.
func (t *tree) finishFolder(name string) error {
	t.folders++
	if t.folders > t.limit.entries {
		return tooMany(t.limit)
	}
	if t.masked {
		return t.root.Chmod(name, folderMode)
	}
	return nil
}

// add counts one more entry of the given size against limit.
func (used *limits) add(limit limits, name string, size int64) error {
	if size < 0 || size > limit.bytes-used.bytes {
		return fmt.Errorf("%.200q takes the unpacked source past the limit of %d MiB; move large files into the pool's image", name, limit.bytes>>20)
	}
	used.bytes += size
	used.entries++
	if used.entries > limit.entries {
		return tooMany(limit)
	}
	return nil
}

func tooMany(limit limits) error {
	return fmt.Errorf("the source has more than the limit of %d files and folders; move dependencies into the pool's image", limit.entries)
}

func special(name string) error {
	return fmt.Errorf("%.200q is not a file, folder or symlink; remove it", name)
}

func typeConflict(name string) error {
	return fmt.Errorf("%.200q is both a folder and a file or symlink; rename one of them", name)
}

// damaged blames the archive for err, unless the disk or the context caused it.
func damaged(what string, err error) error {
	_, system := errors.AsType[syscall.Errno](err)
	if system || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fmt.Errorf("%s is damaged (%w); pack the source again", what, err)
}

// A contextReader stops reading when its context ends.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
