package fission

import (
	"errors"
	"io/fs"
	"path"
	"strings"
)

// unwrapLoneFile replaces a folder of one file with that file, where the runtime could
// not use the folder. A binary, a JAR and a script with its execute bit cannot be
// given as text, so they arrive in a zip even if their owner never made one.
func (r *Runtime) unwrapLoneFile(handler string) error {
	name := r.codeName()
	entries, err := fs.ReadDir(r.volume.FS(), name)
	if err != nil || len(entries) != 1 || !entries[0].Type().IsRegular() {
		return nil //nolint:nilerr // The code is a file already.
	}
	info, err := entries[0].Info()
	if err != nil {
		return err
	}
	isJAR := strings.EqualFold(path.Ext(info.Name()), ".jar")
	isUnnamedProgram := handler == "" && info.Mode()&0o100 != 0
	if !r.v1 && !isJAR && !isUnnamedProgram {
		return nil
	}
	scratch := name + ".file"
	return errors.Join(r.volume.Rename(path.Join(name, info.Name()), scratch), r.volume.Remove(name), r.volume.Rename(scratch, name))
}
