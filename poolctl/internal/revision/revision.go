// Package revision names the revisions of a Function, and keeps them as
// ControllerRevisions.
package revision

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/informer"
	"simmer.dev/simmer/poolctl/internal/core"
)

// historyLimit is how many revisions are kept, unless older ones still serve.
const historyLimit = 10

// Of returns the revision of a Function's current spec, which holds its code. Its name
// depends on the Function's UID too, so a namesake never inherits pods or history.
func Of(function *v1alpha1.Function) core.Revision {
	return Prepared(function, nil)
}

// Prepared is Of for a spec whose code is source's artifact.
func Prepared(function *v1alpha1.Function, source *v1alpha1.SourceStatus) core.Revision {
	spec := function.Spec
	spec.Lazy = false
	spec.Scaling.MinInstances, spec.Scaling.MaxInstances, spec.Scaling.IdleTimeout = 0, 0, nil
	if spec.Source.Git != nil {
		spec.Source.Git = spec.Source.Git.DeepCopy()
		spec.Source.Git.PollInterval = nil
	}
	identity := append(encode(&spec), function.UID...)
	if source != nil {
		// A revision outlives the builder's account of its progress.
		source = source.DeepCopy()
		source.Message, source.Fetch, source.Build = "", nil, nil
		identity = append(identity, encode(source.Artifact)...)
	}
	sum := sha256.Sum256(identity)
	return core.Revision{Name: hex.EncodeToString(sum[:5]), Spec: &spec, Source: source}
}

func encode(value any) []byte {
	// The API's types hold nothing that JSON cannot express.
	data, _ := json.Marshal(value)
	return data
}

// sortKeys gives JSON the form that it has after any patch. A ControllerRevision's
// data is immutable byte for byte, so in another form it could not be patched.
func sortKeys(data []byte) []byte {
	var fields map[string]any
	_ = json.Unmarshal(data, &fields) // it comes from encode
	sorted, _ := json.Marshal(fields)
	return sorted
}

// Load returns a stored revision, or nil if it is missing or damaged. Tenants can
// write ControllerRevisions, and no schema checks their data.
func Load(ctx context.Context, reader client.Reader, function *v1alpha1.Function, name string) *core.Revision {
	var stored appsv1.ControllerRevision
	var spec v1alpha1.FunctionSpec
	key := client.ObjectKey{Namespace: function.Namespace, Name: function.Name + "-" + name}
	if reader.Get(ctx, key, &stored) != nil || json.Unmarshal(stored.Data.Raw, &spec) != nil ||
		spec.Timeout == nil || spec.LoadTimeout == nil || ptr.Deref(spec.Scaling.Concurrency, 1) < 1 {
		return nil
	}
	var source *v1alpha1.SourceStatus
	if text, ok := stored.Annotations[api.AnnotationSource]; ok {
		if source = new(v1alpha1.SourceStatus); json.Unmarshal([]byte(text), source) != nil || source.Artifact == nil {
			return nil
		}
	}
	loaded := Prepared(&v1alpha1.Function{ObjectMeta: function.ObjectMeta, Spec: spec}, source)
	if loaded.Name != name {
		return nil
	}
	return &loaded
}

// Store makes the Function's history end in its latest revision, and hold the
// ones that serve. c must have the index informer.ByController.
func Store(ctx context.Context, c client.Client, function *v1alpha1.Function, status core.Status) error {
	if status.Latest.Name == "" {
		return nil
	}
	var list appsv1.ControllerRevisionList
	if err := c.List(ctx, &list, client.InNamespace(function.Namespace),
		client.MatchingFields{informer.ByController: string(function.UID)}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list revisions: %w", err)
	}
	history := list.Items
	slices.SortFunc(history, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	find := func(name string) int {
		return slices.IndexFunc(history, func(stored appsv1.ControllerRevision) bool { return stored.Labels[api.LabelRevision] == name })
	}
	var highest int64
	if len(history) > 0 {
		highest = history[len(history)-1].Revision
	}

	for _, r := range []core.Revision{status.Good, status.Latest} {
		if r.Name == "" || find(r.Name) >= 0 {
			continue
		}
		highest++
		stored := object(function, r, highest)
		if err := c.Create(ctx, stored); apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		} else if client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("store revision %s: %w", r.Name, err)
		}
		history = append(history, *stored)
	}
	// A rollback brings an old revision to the end. So does this for one that
	// got another's number from a stale cache.
	if at := find(status.Latest.Name); at < len(history)-1 || at > 0 && history[at-1].Revision == highest {
		renumbered := history[at].DeepCopy()
		renumbered.Revision = highest + 1
		if err := c.Patch(ctx, renumbered, client.MergeFrom(&history[at])); err != nil {
			return fmt.Errorf("renumber revision %s: %w", status.Latest.Name, err)
		}
	}
	for i := range max(len(history)-historyLimit, 0) {
		name := history[i].Labels[api.LabelRevision]
		if name == status.Latest.Name || name == status.Good.Name || name == status.Serving {
			continue
		}
		if err := c.Delete(ctx, &history[i]); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete revision %s: %w", name, err)
		}
	}
	return nil
}

func object(function *v1alpha1.Function, r core.Revision, number int64) *appsv1.ControllerRevision {
	var annotations map[string]string
	if r.Source != nil {
		annotations = map[string]string{api.AnnotationSource: string(encode(r.Source))}
	}
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   function.Namespace,
			Name:        function.Name + "-" + r.Name,
			Labels:      map[string]string{api.LabelFunction: function.Name, api.LabelRevision: r.Name},
			Annotations: annotations,
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: "Function",
				Name: function.Name, UID: function.UID, Controller: new(true),
			}},
		},
		Data:     runtime.RawExtension{Raw: sortKeys(encode(r.Spec))},
		Revision: number,
	}
}
