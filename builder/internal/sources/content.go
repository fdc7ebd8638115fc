package sources

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/builder/internal/jobs"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

// putTimeout keeps a namespace whose uploads fill its places in the store from
// holding the workers that all namespaces share. What is put is a MiB or so.
const putTimeout = 5 * time.Second

func (p *pass) readConfigMap(ctx context.Context, name string) error {
	var configMap corev1.ConfigMap
	switch err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.function.Namespace, Name: name}, &configMap); {
	case apierrors.IsNotFound(err):
		return prepare.Fail(api.ReasonConfigMapNotFound, "there is no ConfigMap %q; create it with: kubectl create configmap %s --from-file PATH", name, name)
	case err != nil:
		return fmt.Errorf("get ConfigMap %s: %w", name, err)
	case len(configMap.Data)+len(configMap.BinaryData) == 0:
		return prepare.Fail(api.ReasonInvalidSource, "the ConfigMap %q is empty; give it a key for each file", name)
	}
	files := configMap.BinaryData
	if files == nil {
		files = map[string][]byte{}
	}
	for key, text := range configMap.Data {
		files[key] = []byte(text)
	}
	return p.storeFiles(ctx, files)
}

// storeFiles keeps a lone file as it is, as Fission's images and builders expect,
// and zips several.
func (p *pass) storeFiles(ctx context.Context, files map[string][]byte) error {
	for name, content := range files {
		listsDependencies := slices.Contains(runtimes.FissionSteps, name) || name == runtimes.StepPyproject
		if len(files) == 1 && len(content) > 0 && !strings.Contains(name, "/") && !listsDependencies {
			return p.storeContent(ctx, content, name)
		}
	}
	dir, err := os.MkdirTemp("", "files-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = archive.WriteFiles(ctx, root, "code", files)
	if _, system := errors.AsType[syscall.Errno](err); system || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	} else if err != nil {
		return prepare.Fail(api.ReasonInvalidSource, "%v", err)
	}
	var packed bytes.Buffer
	if err := archive.Pack(&packed, os.DirFS(filepath.Join(dir, "code")), nil); err != nil {
		return err
	}
	return p.storeContent(ctx, packed.Bytes(), "")
}

func (p *pass) storeContent(ctx context.Context, content []byte, fileName string) error {
	sum := sha256.New()
	sum.Write(content)
	blob := v1alpha1.Blob{Digest: blobs.Digest(sum), Size: int64(len(content))}
	if archive.Detect(bytes.NewReader(content)) == archive.Unknown {
		blob.FileName = p.nameOr(fileName)
	}
	if p.status.Fetched != nil && *p.status.Fetched == blob {
		succeed(p.status.Fetch)
		return nil
	}
	if err := p.checkSize(blob.Size); err != nil {
		return err
	}
	if !p.transfers.TryAcquire(p.function.Namespace, 1) {
		return errBusy
	}
	defer p.transfers.Release(p.function.Namespace, 1)
	ctx, cancel := context.WithTimeout(ctx, putTimeout)
	defer cancel()
	if _, err := p.Store.Put(ctx, p.function.Namespace, jobs.Hash("content", blob.Digest), bytes.NewReader(content)); err != nil {
		return storeUnavailable(err)
	}
	p.recordFetched(blob.Digest, blob, io.NewSectionReader(bytes.NewReader(content), 0, blob.Size))
	return nil
}

// useStored makes a blob that the store holds the fetched source, or returns blobs.ErrNotFound.
func (p *pass) useStored(ctx context.Context, resolved string, blob v1alpha1.Blob) error {
	if err := p.checkStoredSize(ctx, blob.Digest); err != nil {
		return err
	}
	if !p.transfers.TryAcquire(p.function.Namespace, 1) {
		return errBusy
	}
	defer p.transfers.Release(p.function.Namespace, 1)
	content, err := p.Store.Get(ctx, p.function.Namespace, blob.Digest)
	if errors.Is(err, blobs.ErrNotFound) {
		return err
	} else if err != nil {
		return storeUnavailable(err)
	}
	defer content.Close()
	// A zip's list of files is at its end, and points backwards.
	file, err := os.CreateTemp("", "blob-")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	blob.Size, err = io.Copy(file, content)
	if err != nil {
		return storeUnavailable(err)
	}
	p.recordFetched(resolved, blob, io.NewSectionReader(file, 0, blob.Size))
	return nil
}

// recordFetched ends a fetch, and notes what a build needs to know of the source. What is
// wrong with an archive is told when it is unpacked.
func (p *pass) recordFetched(resolved string, blob v1alpha1.Blob, content *io.SectionReader) {
	if archive.Detect(content) == archive.Unknown {
		blob.FileName = p.nameOr(blob.FileName)
	}
	// The same content keeps its build, whatever a later Simmer would make of its files.
	known := resolved == p.status.Resolved // The store has lost it.
	if p.status.Fetched != nil {
		known = *p.status.Fetched == blob
	}
	if !known {
		p.status.DependencyFiles = survey(blob.FileName, content)
	}
	p.status.Resolved, p.status.Fetched = resolved, &blob
	succeed(p.status.Fetch)
}

func survey(fileName string, content *io.SectionReader) []string {
	if fileName != "" {
		return prepare.Inline(map[string]string{fileName: ""}).Survey()
	}
	project, err := prepare.Packed(content, 2*archive.MaxBytes)
	if err != nil {
		return nil
	}
	return project.Survey()
}

// nameOr returns the name of a source that is one file.
func (p *pass) nameOr(given string) string {
	if url := p.function.Spec.Source.URL; url != nil {
		return prepare.FileName(url.URL)
	}
	return path.Base(cmp.Or(given, "main"))
}
