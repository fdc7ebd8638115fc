package archive

import (
	"context"
	"fmt"
	"io"
	"io/fs"
)

// Check reads an archive through, writing nothing, and refuses it as Unpack
// would, but for faults that show only when entries meet on a disk.
func Check(ctx context.Context, src *io.SectionReader) error {
	t := &tree{limit: defaultLimits, dryRun: true}
	return t.read(ctx, src)
}

// check is what add does with an entry when nothing is to be written.
func (t *tree) check(ctx context.Context, name string, e entry) error {
	switch {
	case e.mode.IsDir():
		return nil
	case e.mode.Type() == fs.ModeSymlink:
		t.files++
		return checkLink(noLinks{}, name, e.target)
	case !e.mode.IsRegular():
		return special(name)
	}
	t.files++
	if _, err := io.Copy(io.Discard, contextReader{ctx, e.content}); err != nil {
		return damaged(fmt.Sprintf("%.200q", name), err)
	}
	return nil
}

// noLinks lets checkLink judge a symlink by itself.
type noLinks struct{}

func (noLinks) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }
