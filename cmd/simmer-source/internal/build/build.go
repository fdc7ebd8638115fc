// Package build turns a source into code that can run, inside the build's own image.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/source/compile"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

// A workspace is the place where one build runs.
type workspace struct {
	*prepare.Build
	// source and deploy are $SRC_PKG and $DEPLOY_PKG. Each may be a file or a folder.
	source, deploy string
	env            []string
	log            io.Writer
}

// Run builds the file fetched into the file result, working in the folder that holds them.
func Run(ctx context.Context, build *prepare.Build, fetched, result string, log io.Writer) error {
	dir := filepath.Dir(fetched)
	w := &workspace{Build: build, source: filepath.Join(dir, "source"), deploy: filepath.Join(dir, "deploy"), log: log}
	if err := w.unpack(ctx, fetched); err != nil {
		return prepare.Fail(api.ReasonInvalidSource, "%v", err)
	}
	if err := w.setEnv(dir); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, build.Timeout)
	defer cancel()
	switch err := w.build(limited); {
	case err == nil:
		return w.pack(result)
	case ctx.Err() != nil:
		return errors.New("the build's pod was stopped")
	case limited.Err() != nil:
		return prepare.Fail(api.ReasonBuildTimeout, "the build did not finish within %s; raise spec.build.timeout", build.Timeout)
	default:
		return err
	}
}

// unpack runs here, and not with the download, so that the build's user owns the files.
func (w *workspace) unpack(ctx context.Context, fetched string) error {
	if w.FileName != "" {
		content, err := os.ReadFile(fetched)
		if err != nil {
			return err
		}
		folder := w.source
		w.source = filepath.Join(folder, filepath.Base(w.FileName))
		return errors.Join(os.Mkdir(folder, 0o755), os.WriteFile(w.source, content, 0o755))
	}
	return archive.UnpackFile(ctx, w.source, fetched, func(fs.FS) bool { return !w.Unwrap })
}

// setEnv also gives tools a home and a place for temporary files, which an image
// seldom has for a user that it does not know.
func (w *workspace) setEnv(dir string) error {
	w.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, prepare.EnvTask+"=") })
	w.env = append(w.env, "SRC_PKG="+w.source, "DEPLOY_PKG="+w.deploy)
	for name, folder := range map[string]string{"HOME": os.Getenv("HOME"), "TMPDIR": os.TempDir()} {
		// A home that the user chose may be a read-only Secret, with an .npmrc.
		if unix.Access(folder, unix.W_OK) == nil || strings.HasPrefix(folder, api.SecretsDir+"/") {
			continue
		}
		folder = filepath.Join(dir, strings.ToLower(name))
		if err := os.Mkdir(folder, 0o755); err != nil {
			return err
		}
		w.env = append(w.env, name+"="+folder)
	}
	return nil
}

func (w *workspace) build(ctx context.Context) error {
	dir := w.source
	if w.FileName != "" {
		dir = filepath.Dir(w.source)
	}
	folder := compile.Folder{Dir: dir, Env: w.env, Log: w.log}
	// This is what Fission's builder images call their script, which knows their language best.
	_, err := exec.LookPath("build")
	switch hasScript := err == nil; {
	case len(w.Command) > 0:
		return folder.Run(ctx, w.Command...)
	case slices.ContainsFunc(runtimes.FissionSteps, w.has), len(w.Install) > 0 && !hasScript:
		return w.install(ctx, dir)
	case hasScript:
		return folder.Run(ctx, "build")
	default:
		return errors.New(`the source has nothing to install or compile, and the image has no program named "build"; set spec.build.command`)
	}
}

// pack keeps a result that is one file as it is, and zips a folder.
func (w *workspace) pack(result string) error {
	info, err := os.Stat(w.deploy)
	if err != nil {
		return errors.New("the build left nothing at $DEPLOY_PKG; make its command put the result there, as a file or a folder")
	}
	out, err := os.Create(result)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = packFolder(out, w.deploy)
	} else {
		err = copyFile(out, w.deploy)
	}
	// Another user uploads it.
	if err := errors.Join(err, out.Chmod(0o644), out.Close()); err != nil {
		return fmt.Errorf("pack the build's result: %w", err)
	}
	return nil
}

func packFolder(out io.Writer, dir string) error {
	if entries, err := os.ReadDir(dir); err != nil || len(entries) == 0 {
		return cmp.Or(err, errors.New("$DEPLOY_PKG is an empty folder; make the build's command put the result there"))
	}
	return archive.Pack(out, os.DirFS(dir), func(name string, _ fs.DirEntry) bool {
		// node-gyp leaves a link to the image's Python beside a native module.
		return strings.HasSuffix(name, "/build/node_gyp_bins")
	})
}

func copyFile(out io.Writer, path string) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	if n, err := io.Copy(out, in); err != nil || n == 0 {
		return cmp.Or(err, errors.New("$DEPLOY_PKG is an empty file; make the build's command put the result there"))
	}
	return nil
}
