package prepare

import (
	"strings"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
)

// IsCommit reports whether a Git ref is a full commit ID, which never moves.
func IsCommit(ref string) bool {
	return len(ref) == 40 && strings.Trim(strings.ToLower(ref), "0123456789abcdef") == ""
}

// Pin returns a source that always gives what source gave when status, which may
// be nil, was written.
func Pin(source *v1alpha1.Source, status *v1alpha1.SourceStatus) v1alpha1.Source {
	pinned := *source.DeepCopy()
	switch {
	case status == nil || status.Resolved == "":
	case pinned.Git != nil:
		pinned.Git.Ref = status.Resolved
	case pinned.OCI != nil:
		image, _, _ := strings.Cut(pinned.OCI.Image, "@")
		pinned.OCI.Image = image + "@" + status.Resolved
	case pinned.URL != nil:
		pinned.URL.SHA256 = strings.TrimPrefix(status.Resolved, blobs.DigestPrefix)
	case pinned.ConfigMap != nil && status.Fetched != nil:
		// A ConfigMap has no past, but the store still has what was read from it.
		return v1alpha1.Source{Upload: &v1alpha1.UploadSource{
			SHA256:   strings.TrimPrefix(status.Fetched.Digest, blobs.DigestPrefix),
			Size:     status.Fetched.Size,
			FileName: status.Fetched.FileName,
		}}
	}
	return pinned
}
