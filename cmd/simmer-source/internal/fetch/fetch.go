// Package fetch gets a function's source from a URL, a registry or a Git server,
// as one file whose bytes depend on the content alone.
package fetch

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer-source/internal/secret"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

// A Result is a fetched source.
type Result struct {
	// Resolved is a commit, an image's digest or a checksum.
	Resolved string
	// Path is the file that holds the source. It is empty if Resolved was already known.
	Path string
	// FileName is set if that file is not an archive.
	FileName string
}

// A fetcher carries out one task.
type fetcher struct {
	*prepare.Task
	// credentials are the contents of the task's Secrets.
	credentials []map[string][]byte
	log         io.Writer
	// violation is the last refusal of a host. Not every client passes a transport's error on.
	violation *atomic.Pointer[prepare.Error]
}

// Source fetches a task's source into its folder. Errors may quote a server, so
// the caller must mask the Secrets in them.
func Source(ctx context.Context, task *prepare.Task, log io.Writer) (Result, error) {
	f := &fetcher{Task: task, log: log, violation: &atomic.Pointer[prepare.Error]{}}
	for _, dir := range task.Secrets {
		values, err := secret.Read(dir)
		if err != nil {
			return Result{}, err
		}
		f.credentials = append(f.credentials, values)
	}
	result, err := f.source(ctx)
	if violation := f.violation.Load(); err != nil && violation != nil {
		return Result{}, violation
	}
	return result, err
}

func (f *fetcher) source(ctx context.Context) (Result, error) {
	switch source := f.Source; {
	case source.URL != nil:
		return f.url(ctx, source.URL)
	case source.OCI != nil:
		return f.oci(ctx, source.OCI)
	case source.Git != nil:
		return f.git(ctx, source.Git)
	default:
		return Result{}, prepare.Fail(api.ReasonInvalidSource, "the source is not a url, oci or git source")
	}
}

// credential returns a key of the Secret, without the line break that echo leaves.
func (f *fetcher) credential(key string) string {
	if len(f.credentials) == 0 {
		return ""
	}
	return strings.TrimRight(string(f.credentials[0][key]), "\r\n")
}

// anonymous returns a fetcher that trusts the same authorities, and has no credentials to show.
func (f *fetcher) anonymous() *fetcher {
	copied := *f
	copied.credentials = nil
	if pem := f.credential("ca.crt"); pem != "" {
		copied.credentials = []map[string][]byte{{"ca.crt": []byte(pem)}}
	}
	return &copied
}

// create makes a file in the task's folder, and returns its path and digest.
func (f *fetcher) create(name string, write func(io.Writer) error) (path, digest string, err error) {
	file, err := os.Create(filepath.Join(f.Dir, name))
	if err != nil {
		return "", "", err
	}
	sum := sha256.New()
	err = write(io.MultiWriter(&limitedWriter{left: blobs.MaxBytes}, file, sum))
	return file.Name(), blobs.Digest(sum), errors.Join(err, file.Close())
}

// A limitedWriter discards what it is given, and fails when that is too much.
type limitedWriter struct{ left int64 }

func (l *limitedWriter) Write(p []byte) (int, error) {
	l.left -= int64(len(p))
	if l.left < 0 {
		return 0, errTooLarge
	}
	return len(p), nil
}

var errTooLarge = prepare.Fail(api.ReasonInvalidSource, "the source is larger than the limit of %d MiB; move large files into the pool's image", blobs.MaxBytes>>20)

// packEntries packs what write puts in a tar. Going by way of the unpacker holds
// names and links from a server to the same rules as any archive's.
func (f *fetcher) packEntries(ctx context.Context, write func(*tar.Writer) error) (string, error) {
	entries, _, err := f.create("entries.tar", func(w io.Writer) error {
		tw := tar.NewWriter(w)
		if err := write(tw); err != nil {
			return err
		}
		return tw.Close()
	})
	if err != nil {
		return "", err
	}
	return f.repack(ctx, entries, ".")
}

// repack makes a reproducible zip of one folder of an archive.
func (f *fetcher) repack(ctx context.Context, packed, folder string) (string, error) {
	tree := filepath.Join(f.Dir, "tree")
	err := archive.UnpackFile(ctx, tree, packed, func(fs.FS) bool { return true })
	if _, system := errors.AsType[syscall.Errno](err); system || ctx.Err() != nil {
		return "", errors.Join(err, ctx.Err())
	} else if err != nil {
		return "", prepare.Fail(api.ReasonInvalidSource, "%v", err)
	}
	code := filepath.Join(tree, folder)
	if info, err := os.Stat(code); err != nil || !info.IsDir() {
		return "", noFolder(folder)
	}
	zipped, _, err := f.create("source.zip", func(w io.Writer) error { return archive.Pack(w, os.DirFS(code), nil) })
	return zipped, err
}

// folderOf cleans a path from the spec or a layer. The root is ".".
func folderOf(name string) string {
	return path.Join(".", path.Clean("/"+name))
}

func noFolder(folder string) error {
	return prepare.Fail(api.ReasonSourceNotFound, "the source has no files in a folder %q; correct its path", folder)
}

func isArchive(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return archive.Detect(file) != archive.Unknown
}
