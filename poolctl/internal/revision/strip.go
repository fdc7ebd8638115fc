package revision

import (
	"encoding"
	"encoding/json"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/source/prepare"
)

// annotationSummary holds a summary, in the cache alone. The API server refuses a
// key with a space, so no tenant can write one.
const annotationSummary = "inline code"

// A summary stands in for the inline code of a cached Function or revision.
type summary struct {
	// Identity is the state of identify's hash.
	Identity     []byte
	NeedsBuilder bool `json:",omitempty"`
	Archive      bool `json:",omitempty"`
	Size         int
}

func summaryOf(object metav1.Object) (code *summary) {
	if text, ok := object.GetAnnotations()[annotationSummary]; ok {
		_ = json.Unmarshal([]byte(text), &code) // It comes from encode.
	}
	return code
}

func isInline(source *v1alpha1.Source) bool { return len(source.Files)+len(source.Archive) > 0 }

func sizeOf(source *v1alpha1.Source) int {
	size := len(source.Archive)
	for _, text := range source.Files {
		size += len(text)
	}
	return size
}

// strip replaces a Function's inline code with its summary.
func strip(function *v1alpha1.Function, needsBuilder bool) {
	source := &function.Spec.Source
	identity, _ := identify(function).(encoding.BinaryMarshaler).MarshalBinary() // SHA-256 never fails.
	code := summary{Identity: identity, NeedsBuilder: needsBuilder, Archive: len(source.Archive) > 0, Size: sizeOf(source)}
	metav1.SetMetaDataAnnotation(&function.ObjectMeta, annotationSummary, string(encode(code)))
	source.Files, source.Archive = nil, nil
}

// TrimFunction makes a Function fit for the informer's cache, and keeps its code in c.
func (c *CodeCache) TrimFunction(function *v1alpha1.Function) {
	informer.TrimMeta(function)
	function.Labels, function.OwnerReferences = nil, nil
	source := function.Spec.Source
	if source.IsZero() { // Or its lack of code could not be told from code that has had to make room.
		c.put(client.ObjectKeyFromObject(function), Of(function).Name, source)
	}
	if !isInline(&source) {
		return
	}
	needsBuilder := prepare.NeededFor(function)
	strip(function, needsBuilder)
	if !needsBuilder {
		c.put(client.ObjectKeyFromObject(function), Of(function).Name, source)
	}
}

// TrimRevision makes a ControllerRevision fit for the informer's cache.
func TrimRevision(stored *appsv1.ControllerRevision) {
	informer.TrimMeta(stored, api.AnnotationSource, api.AnnotationFunctionUID, api.AnnotationRevisionUID)
	stored.Labels = informer.Only(stored.Labels, api.LabelFunction, api.LabelRevision)
	function := &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{UID: v1alpha1.RevisionOwner(stored)}}
	if json.Unmarshal(stored.Data.Raw, &function.Spec) != nil {
		stored.Data.Raw = nil
		return
	}
	if isInline(&function.Spec.Source) {
		strip(function, false)
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, annotationSummary, function.Annotations[annotationSummary])
	}
	stored.Data.Raw = encode(&function.Spec)
}

// The blanks are shared by every result of Padded.
var (
	blankArchive = sync.OnceValue(func() []byte { return make([]byte, v1alpha1.MaxInlineSourceBytes) })
	blankText    = sync.OnceValue(func() string { return strings.Repeat(" ", v1alpha1.MaxInlineSourceBytes) })
)

// Padded returns a cached Function with blanks for its code, whose kind and size
// are all that a Policy judges. It must not be modified.
func Padded(function *v1alpha1.Function) *v1alpha1.Function {
	code := summaryOf(function)
	if code == nil {
		return function
	}
	padded, size := *function, min(code.Size, v1alpha1.MaxInlineSourceBytes)
	if code.Archive {
		padded.Spec.Source.Archive = blankArchive()[:size]
	} else {
		padded.Spec.Source.Files = map[string]string{"": blankText()[:size]}
	}
	return &padded
}
