package source

import (
	"context"
	"encoding/json"

	"simmer.dev/simmer/api/v1alpha1"
)

// kubectl apply copies an object's JSON into an annotation, and an object's annotations
// may hold 256 KiB. The rest of that is left to the Function's other fields.
const (
	maxManifestBytes        = 240 << 10                // +limit=printed-manifest-code-bytes
	maxManifestArchiveBytes = maxManifestBytes / 4 * 3 // It is in base64.
)

// limits say how much code goes into a Function.
type limits struct {
	// files is measured as JSON, and archive as it is.
	files, archive int64
}

var (
	functionLimits = limits{v1alpha1.MaxInlineSourceBytes, v1alpha1.MaxInlineSourceBytes}
	manifestLimits = limits{maxManifestBytes, maxManifestArchiveBytes}
)

// holdsFiles measures them as they are stored, since escapes can make them six times as long.
func (l limits) holdsFiles(files map[string]string) bool {
	stored, _ := json.Marshal(files) // Strings cannot fail.
	return int64(len(stored)) <= l.files
}

// FitsManifest reports whether a plain kubectl apply takes a Function with this source.
func FitsManifest(source *v1alpha1.Source) bool {
	return manifestLimits.holdsFiles(source.Files) && int64(len(source.Archive)) <= manifestLimits.archive
}

// ReadForManifest is Read for a source of which FitsManifest is true.
func ReadForManifest(ctx context.Context, location, scratch string) (Code, error) {
	return readFlag(ctx, location, scratch, manifestLimits)
}
