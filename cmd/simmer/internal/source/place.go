package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"simmer.dev/simmer/internal/source/archive"
)

// Place makes dir a new folder with what a pod would get of the code at location.
func Place(ctx context.Context, location, dir string) (warnings []string, err error) {
	code, err := read(ctx, location, filepath.Dir(dir), functionLimits)
	if err == nil {
		defer code.Close()
		err = code.unpack(ctx, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return code.Warnings, nil
}

func (c Code) unpack(ctx context.Context, dir string) error {
	if c.Upload != "" {
		return archive.UnpackFile(ctx, dir, c.Upload, nil)
	}
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	if packed := c.Source.Archive; packed != nil {
		return archive.Unpack(ctx, parent, filepath.Base(dir), io.NewSectionReader(bytes.NewReader(packed), 0, int64(len(packed))), nil)
	}
	files := map[string][]byte{}
	for name, text := range c.Source.Files {
		files[name] = []byte(text)
	}
	return archive.WriteFiles(ctx, parent, filepath.Base(dir), files)
}
