// Package bucket makes a volume and S3 alike: an object appears whole or not at
// all, and survives a power cut once the call that wrote it has returned.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"

	"simmer.dev/simmer/internal/x/pause"
)

// How Create waits out another write to its object.
const (
	createAttempts = 5
	conflictPause  = 100 * time.Millisecond
)

// A Bucket holds objects. Its errors match fs.ErrNotExist and fs.ErrExist.
type Bucket struct {
	objects *blob.Bucket
	// volume is nil for S3.
	volume *volume
	// creating makes Create atomic on a volume, where the driver looks and then renames.
	creating sync.Mutex
}

// Open opens file:///FOLDER, which one process may use at a time, or s3://BUCKET.
func Open(ctx context.Context, location string) (*Bucket, error) {
	b := &Bucket{}
	address, err := url.Parse(location)
	switch {
	case err == nil && address.Scheme == "file":
		b.volume = &volume{address.Path}
		b.objects, err = b.volume.open()
	case err == nil && address.Scheme == s3blob.Scheme:
		b.objects, err = blob.OpenBucket(ctx, location)
	default:
		err = errors.New("it must be file:///FOLDER or s3://BUCKET")
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket %s: %w", location, err)
	}
	return b, nil
}

// Close releases the bucket.
func (b *Bucket) Close() error { return b.objects.Close() }

// Write makes or replaces an object. If content fails, nothing is written.
func (b *Bucket) Write(ctx context.Context, name string, content io.Reader) error {
	return b.write(ctx, name, content, false)
}

// Create is Write for a small object that must not exist yet.
func (b *Bucket) Create(ctx context.Context, name, content string) error {
	b.creating.Lock()
	defer b.creating.Unlock()
	for attempt := 1; ; attempt++ {
		err := b.write(ctx, name, strings.NewReader(content), true)
		// The write that S3 put first may yet fail, so only another try tells whether the object exists.
		answer, ok := errors.AsType[s3Error](err)
		if !ok || answer.ErrorCode() != "ConditionalRequestConflict" || attempt == createAttempts || !pause.For(ctx, conflictPause) {
			return err
		}
	}
}

func (b *Bucket) write(ctx context.Context, name string, content io.Reader, ifNotExist bool) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	var file *os.File
	w, err := b.objects.NewWriter(ctx, name, &blob.WriterOptions{
		ContentType: "application/octet-stream",
		IfNotExist:  ifNotExist,
		// S3's driver holds each part that it is sending in memory.
		MaxConcurrency: 2,
		BeforeWrite: func(as func(any) bool) error {
			as(&file)
			return nil
		},
	})
	if err != nil {
		return toFSError(err)
	}
	_, err = io.Copy(w, content)
	if err == nil && file != nil {
		err = file.Sync()
	}
	if err != nil {
		abort()
		_ = w.Close() // It reports only that it was aborted.
		return toFSError(err)
	}
	if err := w.Close(); err != nil || b.volume == nil {
		return toFSError(err)
	}
	return b.volume.syncFolders(name)
}

// Move renames an object, replacing any that has the new name.
func (b *Bucket) Move(ctx context.Context, from, to string) error {
	if b.volume != nil {
		return b.volume.move(from, to)
	}
	if err := b.objects.Copy(ctx, to, from, nil); err != nil {
		return toFSError(err)
	}
	return b.Delete(ctx, from)
}

// Delete removes an object, if it exists.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	switch err := toFSError(b.objects.Delete(ctx, name)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || b.volume == nil:
		return err
	}
	return b.volume.syncFolders(name)
}

// Read opens an object.
func (b *Bucket) Read(ctx context.Context, name string) (*blob.Reader, error) {
	r, err := b.objects.NewReader(ctx, name, nil)
	return r, toFSError(err)
}

// Stat describes an object.
func (b *Bucket) Stat(ctx context.Context, name string) (*blob.Attributes, error) {
	attributes, err := b.objects.Attributes(ctx, name)
	return attributes, toFSError(err)
}

// An Object is an entry of a listing.
type Object struct {
	Key     string
	Size    int64
	ModTime time.Time
}

// Walk visits the objects whose names begin with prefix.
func (b *Bucket) Walk(ctx context.Context, prefix string, visit func(Object)) error {
	if b.volume != nil {
		return b.volume.walk(ctx, prefix, visit)
	}
	return b.list(ctx, &blob.ListOptions{Prefix: prefix}, func(object *blob.ListObject) {
		visit(Object{object.Key, object.Size, object.ModTime})
	})
}

// List is Walk for a prefix that few objects have.
func (b *Bucket) List(ctx context.Context, prefix string) ([]Object, error) {
	var all []Object
	err := b.Walk(ctx, prefix, func(object Object) { all = append(all, object) })
	return all, err
}

// Folders returns the names of the folders in parent, which ends with a slash.
func (b *Bucket) Folders(ctx context.Context, parent string) ([]string, error) {
	if b.volume != nil {
		return b.volume.folders(parent)
	}
	var names []string
	err := b.list(ctx, &blob.ListOptions{Prefix: parent, Delimiter: "/"}, func(object *blob.ListObject) {
		if object.IsDir {
			names = append(names, path.Base(object.Key))
		}
	})
	return names, err
}

func (b *Bucket) list(ctx context.Context, options *blob.ListOptions, visit func(*blob.ListObject)) error {
	for objects := b.objects.List(options); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(object)
	}
}

// Space is how many bytes a bucket can take: in all, and beyond what it holds.
type Space struct{ Total, Free int64 }

// lowPercent of a volume, or less, is free when it counts as nearly full.
const lowPercent = 25

// Low reports whether the bucket is nearly full.
func (s Space) Low() bool { return s.Free <= s.Total/100*lowPercent }

// Space measures the bucket.
func (b *Bucket) Space() (Space, error) {
	if b.volume == nil {
		return Space{math.MaxInt64, math.MaxInt64}, nil
	}
	return b.volume.space()
}

// An s3Error is an answer from S3.
type s3Error interface {
	error
	ErrorCode() string
}

// s3Codes stands in for the driver, which takes any error with 301 in its text,
// even in its request ID, for a missing bucket.
var s3Codes = map[string]gcerrors.ErrorCode{
	"NoSuchBucket":       gcerrors.NotFound,
	"NoSuchKey":          gcerrors.NotFound,
	"NotFound":           gcerrors.NotFound,
	"PreconditionFailed": gcerrors.FailedPrecondition,
}

func toFSError(err error) error {
	code := gcerrors.Code(err)
	if answer, ok := errors.AsType[s3Error](err); ok {
		code = s3Codes[answer.ErrorCode()]
	}
	switch code {
	case gcerrors.NotFound:
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	case gcerrors.FailedPrecondition:
		return fmt.Errorf("%w: %w", fs.ErrExist, err)
	default:
		return err
	}
}
