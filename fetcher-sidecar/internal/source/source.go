// Package source puts a function's code on the shared volume, all at once or
// not at all.
package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/fetcher-sidecar/internal/instance"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/exec/exechandler"
)

// Name is where code lies on the shared volume, but for version 1 of Fission's protocol.
const Name = "deployarchive"

// programMode is for a lone file: it may be a program, and it has no mode of its own to say so.
const programMode = 0o755

// PlaceFolder makes name in volume a folder that holds the source.
func PlaceFolder(ctx context.Context, volume *os.Root, name string, req *rpc.ClaimRequest) *rpc.Failure {
	files, packed := req.GetSource().GetFiles(), req.GetSource().GetArchive()
	unpack := func(src *io.SectionReader) error {
		return archive.Unpack(ctx, volume, name, src, func(tree fs.FS) bool { return hasHandler(tree, req.GetHandler()) })
	}
	switch blob := req.GetSource().GetBlob(); {
	case blob.GetFileName() != "":
		return failure(moveBlobInto(volume, name, blob.GetFileName()))
	case blob != nil:
		return failure(readBlob(volume, blob, unpack))
	case (len(files) > 0) == (len(packed) > 0):
		return failure(errors.New("the source must have either files or an archive; set one of them in spec.source"))
	case len(files) > 0:
		return failure(archive.WriteFiles(ctx, volume, name, files))
	default:
		return failure(unpack(section(packed)))
	}
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// PlaceForFission is PlaceFolder, except where Fission's runtimes expect name to
// be the code itself: for a single file, anything but a zip, and a JAR.
func PlaceForFission(ctx context.Context, volume *os.Root, name string, req *rpc.ClaimRequest) *rpc.Failure {
	files, packed := req.GetSource().GetFiles(), req.GetSource().GetArchive()
	if len(files) == 1 && len(packed) == 0 {
		for _, content := range files {
			return failure(writeFile(volume, name, content))
		}
	}
	if len(files) == 0 && len(packed) > 0 && staysWhole(section(packed)) {
		return failure(writeFile(volume, name, packed))
	}
	if blob := req.GetSource().GetBlob(); blob != nil {
		whole := blob.GetFileName() != ""
		err := readBlob(volume, blob, func(src *io.SectionReader) error {
			whole = whole || staysWhole(src)
			if whole {
				return moveBlob(volume, name)
			}
			return nil
		})
		if whole || err != nil {
			return failure(err)
		}
	}
	return PlaceFolder(ctx, volume, name, req)
}

func writeFile(volume *os.Root, name string, content []byte) error {
	scratch := name + ".tmp"
	f, err := volume.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	err = errors.Join(err, f.Chmod(programMode), f.Close())
	if err == nil {
		err = volume.Rename(scratch, name)
	}
	if err != nil {
		return errors.Join(err, volume.Remove(scratch))
	}
	return nil
}

// staysWhole reports whether src is no zip, or one with Java's manifest.
func staysWhole(src *io.SectionReader) bool {
	return archive.Detect(src) != archive.Zip || archive.ZipHas(src, "META-INF/MANIFEST.MF")
}

// hasHandler reports whether tree holds the file that handler names, in any
// runtime's spelling. If so, a lone folder in it is no wrapper but part of the
// path, like the package in "shop.api.main".
func hasHandler(tree fs.FS, handler string) bool {
	module := "main" // Python's default.
	if dot := strings.LastIndexAny(handler, ".:"); dot >= 0 {
		module = handler[:dot]
	}
	python := strings.ReplaceAll(module, ".", "/")
	_, program := exechandler.Split(handler)
	candidates := []string{python + ".py", python + "/__init__.py", program}
	for _, extension := range append(runtimes.Extensions(), "") {
		candidates = append(candidates, module+extension, handler+extension)
	}
	for _, name := range candidates {
		if info, err := fs.Stat(tree, path.Clean(name)); err == nil && !info.IsDir() {
			return true
		}
	}
	return false
}

// failure tells a fault of the volume from a fault in the source.
func failure(err error) *rpc.Failure {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return instance.Failure(api.ReasonLoadFailed,
			"the source could not be written to the pod's volume ("+errno.Error()+"); check the volume's size limit and the node's disk", err.Error())
	}
	return instance.Failure(api.ReasonInvalidSource, err.Error(), "")
}
