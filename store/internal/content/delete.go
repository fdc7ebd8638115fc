package content

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"simmer.dev/simmer/store/internal/bucket"
)

const (
	// A lock outlasts the deletion that it stands for by more than clocks differ.
	// It ends by itself, since its collector may die.
	deleteTimeout = 15 * time.Second
	lockLifetime  = time.Minute

	// MaxTransferTime is how long content may take to arrive. What is still
	// incoming long after that was left by a replica that died.
	MaxTransferTime = time.Hour // +limit=upload-time
)

// deleteIfMarked deletes a blob and its keys, unless someone has asked for it since due.
func (s Store) deleteIfMarked(ctx context.Context, id ID, keys []string, due time.Time) (deleted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	lock := fmt.Sprintf("%s.%d.%s", id.in(locksFolder), time.Now().Add(lockLifetime).Unix(), rand.Text())
	if err := s.Bucket.Write(ctx, lock, strings.NewReader("")); err != nil {
		return false, err
	}
	defer func() {
		// A deletion that failed may yet take effect, so then the lock is left to expire.
		if err == nil {
			err = s.Bucket.Delete(ctx, lock)
		}
	}()
	// A second lock is another collector's. At least one of the two gives way.
	if locks, err := s.countLocks(ctx, id); err != nil || locks > 1 {
		return false, err
	}
	switch mark, err := s.Bucket.Stat(ctx, id.in(marksFolder)); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil || mark.ModTime.After(due):
		return false, err
	}
	for _, name := range keys {
		// Another collector may have freed the key since it was read.
		digest, err := s.readKey(ctx, name)
		if digest == id.Digest {
			err = s.Bucket.Delete(ctx, name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	if err := s.Bucket.Delete(ctx, id.in(blobsFolder)); err != nil {
		return false, err
	}
	return true, s.Bucket.Delete(ctx, id.in(marksFolder))
}

// countLocks counts the collectors that may be deleting a blob.
func (s Store) countLocks(ctx context.Context, id ID) (count int, err error) {
	locks, err := s.Bucket.List(ctx, id.in(locksFolder))
	for _, lock := range locks {
		if isLive(lock.Key) {
			count++
		}
	}
	return count, err
}

// isLive reads the time of expiry in a lock's name, DIGEST.EXPIRY.RANDOM.
func isLive(lock string) bool {
	_, rest, _ := strings.Cut(path.Base(lock), ".")
	expiry, _, _ := strings.Cut(rest, ".")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	return err == nil && time.Now().Unix() <= seconds
}

// keysOf returns, by digest, the keys that stand for some of a namespace's blobs.
func (s Store) keysOf(ctx context.Context, namespace string, blobs []candidate) (map[string][]string, error) {
	keys := make(map[string][]string, len(blobs))
	if len(blobs) == 0 {
		return keys, nil
	}
	for _, blob := range blobs {
		keys[blob.Digest] = nil
	}
	var failed error
	err := s.Bucket.Walk(ctx, keysFolder+namespace+"/", func(key bucket.Object) {
		digest, err := s.readKey(ctx, key.Key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failed = err
		}
		if others, wanted := keys[digest]; wanted {
			keys[digest] = append(others, key.Key)
		}
	})
	return keys, errors.Join(err, failed)
}

// removeLeftovers removes what replicas that died have left.
func (s Store) removeLeftovers(ctx context.Context) error {
	locks, locksErr := s.Bucket.List(ctx, locksFolder)
	incoming, incomingErr := s.Bucket.List(ctx, incomingFolder)
	errs := []error{locksErr, incomingErr}
	for _, lock := range locks {
		if !isLive(lock.Key) {
			errs = append(errs, s.Bucket.Delete(ctx, lock.Key))
		}
	}
	for _, object := range incoming {
		if time.Since(object.ModTime) > 2*MaxTransferTime {
			errs = append(errs, s.Bucket.Delete(ctx, object.Key))
		}
	}
	return errors.Join(errs...)
}
