package server

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/api/resource"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/store/internal/content"
)

const (
	// sharePercent of the room that the others leave on a volume is all that a namespace
	// may hold. So whatever the quota, no namespace can take the last of it.
	sharePercent = 80 // +limit=store-namespace-percent

	// maxMeasuring is how many namespaces are measured at once. Each lists all that it holds.
	maxMeasuring = 4
)

var errFull = &blobs.RefusalError{
	Status:  http.StatusInsufficientStorage,
	Message: "the store's volume is full; ask an administrator to enlarge the PersistentVolumeClaim simmer-store",
}

// A limit is how large content may be, and the answer to content that is larger.
type limit struct {
	bytes   int64
	refusal error
}

// makeRoom returns the limit on new content, having evicted what the namespace must give up
// for content of a size, which is negative if it is not known. An allowed size of zero sets no limit.
func (s *server) makeRoom(ctx context.Context, namespace string, size, allowed int64) (limit, error) {
	if allowed <= 0 || allowed > blobs.MaxBytes {
		allowed = blobs.MaxBytes
	}
	own := limit{allowed, blobs.Refuse(http.StatusRequestEntityTooLarge,
		"the content is larger than its limit of %sB; move large files into the pool's image", quantity(allowed))}
	if size > own.bytes {
		return limit{}, own.refusal
	}
	// One at a time, or two writes would choose the same blobs to evict.
	release, err := s.awaitTurn(ctx, s.measuring, namespace)
	if err != nil {
		return limit{}, err
	}
	defer release()
	room, err := s.roomFor(ctx, namespace)
	if err != nil {
		return limit{}, err
	}
	if lacking := content.ChargedSize(size) - room.bytes; lacking > 0 {
		freed, err := s.Collector.Evict(ctx, namespace, lacking)
		if err != nil {
			return limit{}, err
		}
		if freed < lacking {
			return limit{}, room.refusal
		}
		room.bytes += freed
	}
	if room.bytes < own.bytes {
		return room, nil
	}
	return own, nil
}

// roomFor returns how much more a namespace may hold.
func (s *server) roomFor(ctx context.Context, namespace string) (limit, error) {
	held, free, err := s.Store.Usage(ctx, namespace)
	if err != nil {
		return limit{}, err
	}
	const remedy = "delete functions or old revisions, whose room is free after store.gracePeriod, or ask an administrator to"
	// In floating point, since the room in S3 has no end.
	if share := (float64(held) + float64(free)) * sharePercent / 100; share < float64(s.NamespaceQuota) {
		return limit{int64(share) - held, blobs.Refuse(http.StatusInsufficientStorage,
			"namespace %s holds %d MiB in the store, and this would pass its share of the volume; %s enlarge the PersistentVolumeClaim simmer-store",
			namespace, held>>20, remedy)}, nil
	}
	return limit{s.NamespaceQuota - held, blobs.Refuse(http.StatusInsufficientStorage,
		"namespace %s holds %d MiB in the store, and this would pass its quota of %sB; %s raise store.namespaceQuota",
		namespace, held>>20, quantity(s.NamespaceQuota), remedy)}, nil
}

func quantity(bytes int64) *resource.Quantity { return resource.NewQuantity(bytes, resource.BinarySI) }
