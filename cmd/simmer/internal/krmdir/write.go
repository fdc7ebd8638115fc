package krmdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

// Write makes the changes that Plan returned. All new content is written beside
// its place before any file is replaced, so a failure to write changes nothing.
func (f *Folder) Write(changes []Change) error {
	// made lists the temporary files and new folders, to remove unless they are put to use.
	var made []string
	defer func() {
		for _, name := range slices.Backward(made) {
			_ = f.root.Remove(name) // This fails for a file that was renamed, and a folder that holds one.
		}
	}()

	temporary := make([]string, len(changes))
	for i, change := range changes {
		if change.Action == Deleted {
			continue
		}
		folders, err := f.makeFolder(path.Dir(change.Path))
		made = append(made, folders...)
		if err == nil {
			temporary[i] = path.Join(path.Dir(change.Path), ".simmer-"+rand.Text())
			made = append(made, temporary[i])
			err = f.stage(temporary[i], change)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w; no file was changed", change.Path, err)
		}
	}
	for _, change := range changes {
		if !f.unchanged(change) {
			return fmt.Errorf("%s is no longer as it was when the function began; no file was changed", change.Path)
		}
	}

	// Deletions come last, so that a resource which moves is always somewhere.
	for i, change := range changes {
		if change.Action != Deleted {
			if err := f.root.Rename(temporary[i], change.Path); err != nil {
				return fmt.Errorf("%w; the files before it were changed", err)
			}
		}
	}
	var failures []error
	for _, change := range changes {
		if change.Action == Deleted {
			failures = append(failures, f.root.Remove(change.Path))
		}
	}
	return errors.Join(failures...)
}

// makeFolder returns the folders that it made, the outermost first.
func (f *Folder) makeFolder(name string) ([]string, error) {
	if _, err := f.root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	made, err := f.makeFolder(path.Dir(name))
	if err != nil {
		return made, err
	}
	return append(made, name), f.root.Mkdir(name, 0o777)
}

func (f *Folder) stage(temporary string, change Change) error {
	mode := fs.FileMode(0o666)
	if change.Action == Changed {
		mode = f.files[change.Path].mode.Perm()
	}
	file, err := f.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(change.content)
	if err == nil && change.Action == Changed {
		err = file.Chmod(mode) // The umask applied when it was created.
	}
	return errors.Join(err, file.Sync(), file.Close())
}

func (f *Folder) unchanged(change Change) bool {
	if change.Action == Created {
		_, err := f.root.Lstat(change.Path)
		return errors.Is(err, fs.ErrNotExist)
	}
	content, err := f.root.ReadFile(change.Path)
	return err == nil && string(content) == f.files[change.Path].original
}
