// Package content keeps blobs by namespace and digest, and collects those that
// nothing needs. Replicas that share a bucket agree through it alone:
//
//	blobs/NAMESPACE/DIGEST         a blob
//	keys/NAMESPACE/HASH            the digest that a key stands for
//	incoming/RANDOM                content that is not yet checked
//	unused/NAMESPACE/DIGEST        a mark: nothing has named the blob since this was written
//	deleting/NAMESPACE/DIGEST.*    a lock: a collector may be deleting the blob
//
// Whoever is about to rely on a blob removes its mark, then looks for a lock.
// A collector writes a lock, then looks for the mark. So one of them always
// sees the other, and a blob that was just promised is never deleted.
package content

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/store/internal/bucket"
)

const (
	blobsFolder    = "blobs/"
	keysFolder     = "keys/"
	incomingFolder = "incoming/"
	marksFolder    = "unused/"
	locksFolder    = "deleting/"

	// spareBytes of a volume are left for marks, without which nothing could be collected.
	spareBytes = 16 << 20
	// minChargeBytes makes a quota bound the number of objects too, each of which costs an inode and a place in every list.
	minChargeBytes = 64 << 10 // +limit=store-blob-min-bytes
)

// An ID names a blob.
type ID struct{ Namespace, Digest string }

func (id ID) in(folder string) string {
	return folder + id.Namespace + "/" + strings.TrimPrefix(id.Digest, blobs.DigestPrefix)
}

// parseID undoes ID.in.
func parseID(folder, name string) (ID, bool) {
	namespace, sum, _ := strings.Cut(strings.TrimPrefix(name, folder), "/")
	id := ID{namespace, blobs.DigestPrefix + sum}
	return id, blobs.ValidDigest(id.Digest)
}

// A Store holds blobs. What it lacks is reported as fs.ErrNotExist.
type Store struct {
	Bucket *bucket.Bucket
	// Space measures the bucket.
	Space func() (bucket.Space, error)
}

// Open reads a blob.
func (s Store) Open(ctx context.Context, id ID) (r io.ReadCloser, size int64, err error) {
	reader, err := s.Bucket.Read(ctx, id.in(blobsFolder))
	if err != nil {
		return nil, 0, err
	}
	return reader, reader.Size(), nil
}

// Keep returns a blob's size, and promises that it stays for the grace period.
func (s Store) Keep(ctx context.Context, id ID) (size int64, err error) {
	if err := s.unmark(ctx, id); err != nil {
		return 0, err
	}
	attributes, err := s.Bucket.Stat(ctx, id.in(blobsFolder))
	if err != nil {
		return 0, err
	}
	return attributes.Size, nil
}

// unmark removes a blob's mark, and returns once no collector is deleting it, or can for the grace period.
func (s Store) unmark(ctx context.Context, id ID) error {
	if err := s.Bucket.Delete(ctx, id.in(marksFolder)); err != nil {
		return err
	}
	for {
		if locks, err := s.countLocks(ctx, id); err != nil || locks == 0 {
			return err
		}
		if !pause.For(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// Add stores content durably, if it can be read to its end and check, which may
// be nil, accepts it. It makes the same promise as Keep.
func (s Store) Add(ctx context.Context, namespace string, content io.Reader, check func(blobs.Result) error) (result blobs.Result, err error) {
	incoming, hash := incomingFolder+rand.Text(), sha256.New()
	defer func() {
		if err != nil {
			// If this fails, the collector does it.
			_ = s.Bucket.Delete(context.WithoutCancel(ctx), incoming)
		}
	}()
	if err := s.Bucket.Write(ctx, incoming, io.TeeReader(content, hash)); err != nil {
		return result, err
	}
	attributes, err := s.Bucket.Stat(ctx, incoming)
	if err != nil {
		return result, err
	}
	result = blobs.Result{Digest: blobs.Digest(hash), Size: attributes.Size}
	if check != nil {
		if err := check(result); err != nil {
			return blobs.Result{}, err
		}
	}
	id := ID{namespace, result.Digest}
	if err := s.unmark(ctx, id); err != nil {
		return blobs.Result{}, err
	}
	return result, s.Bucket.Move(ctx, incoming, id.in(blobsFolder))
}

// Lookup returns the blob that a key stands for, with the same promise as Keep.
func (s Store) Lookup(ctx context.Context, namespace, key string) (blobs.Result, error) {
	digest, err := s.readKey(ctx, keyName(namespace, key))
	if err != nil {
		return blobs.Result{}, err
	}
	size, err := s.Keep(ctx, ID{namespace, digest})
	return blobs.Result{Digest: digest, Size: size}, err
}

// Bind makes a key stand for a blob that was just added, unless it stands for
// another. It returns the one that stays.
func (s Store) Bind(ctx context.Context, namespace, key string, added blobs.Result) (blobs.Result, error) {
	name := keyName(namespace, key)
	if err := s.Bucket.Create(ctx, name, added.Digest); !errors.Is(err, fs.ErrExist) {
		return added, err
	}
	if first, err := s.Lookup(ctx, namespace, key); !errors.Is(err, fs.ErrNotExist) {
		return first, err
	}
	// The first blob is lost, so the key is free again.
	return added, s.Bucket.Write(ctx, name, strings.NewReader(added.Digest))
}

func keyName(namespace, key string) string {
	return fmt.Sprintf("%s%s/%x", keysFolder, namespace, sha256.Sum256([]byte(key)))
}

func (s Store) readKey(ctx context.Context, name string) (digest string, err error) {
	r, err := s.Bucket.Read(ctx, name)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err == nil && !blobs.ValidDigest(string(data)) {
		err = fmt.Errorf("%s holds no digest: %w", name, fs.ErrNotExist)
	}
	return string(data), err
}

// ChargedSize returns the room that an object of a size takes.
func ChargedSize(size int64) int64 { return max(size, minChargeBytes) }

// Usage returns the room that a namespace's blobs and keys take, and how many more bytes the bucket can take.
func (s Store) Usage(ctx context.Context, namespace string) (held, free int64, err error) {
	for _, folder := range []string{blobsFolder, keysFolder} {
		if err := s.Bucket.Walk(ctx, folder+namespace+"/", func(object bucket.Object) { held += ChargedSize(object.Size) }); err != nil {
			return 0, 0, err
		}
	}
	space, err := s.Space()
	return held, space.Free - spareBytes, err
}

// Check reports whether the bucket can be written.
func (s Store) Check(ctx context.Context) error {
	name := incomingFolder + rand.Text()
	if err := s.Bucket.Write(ctx, name, strings.NewReader("")); err != nil {
		return err
	}
	return s.Bucket.Delete(ctx, name)
}
