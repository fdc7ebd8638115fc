package prepare

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/spec/identity"
)

// annotationSurvey holds, on a Function, a hash of a source and then that source's survey, with spaces between.
const annotationSurvey = "simmer.dev/pinned-build"

// maxSurveyBytes is room for every step. Whoever may write the Function may write the annotation.
const maxSurveyBytes = 256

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

// PinSurvey holds a Function's source to the survey in status, which is nil for code that ran without
// the builder. Another version of Simmer may find more to do in the same files, and make other code of them.
func PinSurvey(function *v1alpha1.Function, status *v1alpha1.SourceStatus) {
	delete(function.Annotations, annotationSurvey)
	if !Needed(&function.Spec) {
		return
	}
	words := []string{sourceHash(function)}
	if status != nil {
		words = append(words, status.DependencyFiles...)
	}
	metav1.SetMetaDataAnnotation(&function.ObjectMeta, annotationSurvey, strings.Join(words, " "))
}

// PinnedSurvey returns what PinSurvey recorded, unless the source has changed since.
func PinnedSurvey(function *v1alpha1.Function) (survey []string, ok bool) {
	text := function.Annotations[annotationSurvey]
	words := strings.Fields(text)
	if len(words) == 0 || len(text) > maxSurveyBytes || words[0] != sourceHash(function) {
		return nil, false
	}
	return words[1:], true
}

func sourceHash(function *v1alpha1.Function) string {
	return identity.Name(identity.Of(&v1alpha1.Function{Spec: v1alpha1.FunctionSpec{Source: function.Spec.Source}}))
}
