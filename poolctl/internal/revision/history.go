package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
)

// historyLimit is how many revisions are kept, unless older ones still serve.
const historyLimit = 10 // +limit=revisions-per-function

// ByFunction names the index that FunctionName makes.
const ByFunction = "function"

// FunctionName indexes a ControllerRevision by the name of its Function.
func FunctionName(stored client.Object) []string {
	return []string{stored.GetLabels()[api.LabelFunction]}
}

// EnqueueFunction has a change of a ControllerRevision reconcile its Function.
func EnqueueFunction() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, stored client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: stored.GetNamespace(), Name: FunctionName(stored)[0]}}}
	})
}

// Load returns a stored revision, or nil if it is missing or damaged.
func Load(ctx context.Context, reader client.Reader, function *v1alpha1.Function, name string) *core.Revision {
	var stored appsv1.ControllerRevision
	if reader.Get(ctx, keyOf(function, name), &stored) != nil {
		return nil
	}
	if loaded := decode(&stored, function.UID); loaded != nil && loaded.Name == name {
		return loaded
	}
	return nil
}

// decode returns what a ControllerRevision holds, named as a revision of the Function
// with that UID, or nil. Tenants can write one, and no schema checks its data.
func decode(stored *appsv1.ControllerRevision, uid types.UID) *core.Revision {
	function := &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{UID: uid, Annotations: stored.Annotations}}
	spec := &function.Spec
	if json.Unmarshal(stored.Data.Raw, spec) != nil || spec.Timeout == nil || spec.LoadTimeout == nil || ptr.Deref(spec.Scaling.Concurrency, 1) < 1 {
		return nil
	}
	var source *v1alpha1.SourceStatus
	if text, ok := stored.Annotations[api.AnnotationSource]; ok {
		if json.Unmarshal([]byte(text), &source) != nil || source == nil || source.Artifact == nil {
			return nil
		}
	}
	return new(Prepared(function, source))
}

// A History writes the ControllerRevisions of Functions.
type History struct {
	// Client must have the index ByFunction.
	Client client.Client
	Code   *CodeCache
}

// Store makes the Function's history end in its latest revision, and hold the
// ones that serve.
func (h *History) Store(ctx context.Context, function *v1alpha1.Function, status core.Status) error {
	history, err := list(ctx, h.Client, client.ObjectKeyFromObject(function))
	if err != nil {
		return err
	}
	history = slices.DeleteFunc(history, func(stored appsv1.ControllerRevision) bool { return v1alpha1.RevisionOwner(&stored) != function.UID })
	for i := range history {
		if !isOriginal(&history[i]) {
			history[i] = *history[i].DeepCopy()
			if err := mark(ctx, h.Client, &history[i], function.UID); err != nil {
				return err
			}
		}
	}
	if status.Latest.Name == "" {
		return nil
	}
	find := func(name string) int {
		return slices.IndexFunc(history, func(stored appsv1.ControllerRevision) bool { return stored.Labels[api.LabelRevision] == name })
	}
	for _, r := range []core.Revision{status.Good, status.Latest} {
		if r.Name == "" || find(r.Name) >= 0 {
			continue
		}
		stored, err := h.create(ctx, function, r, history)
		switch {
		case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return nil
		case apierrors.IsNotFound(err) && r.Name != status.Latest.Name:
			continue // Its code is gone, which must not keep the latest from being stored.
		case err != nil:
			return fmt.Errorf("store revision %s: %w", r.Name, err)
		}
		history = append(history, *stored)
	}
	// A rollback brings an old revision to the end.
	at := find(status.Latest.Name)
	history = slices.Concat(history[:at], history[at+1:], history[at:at+1])
	if err := h.renumber(ctx, history); err != nil {
		return err
	}
	for i := range max(len(history)-historyLimit, 0) {
		name := history[i].Labels[api.LabelRevision]
		if name == status.Good.Name || name == status.Serving {
			continue
		}
		if err := remove(ctx, h.Client, &history[i]); err != nil {
			return err
		}
	}
	return nil
}

// create stores a revision with the number that follows history's.
func (h *History) create(ctx context.Context, function *v1alpha1.Function, r core.Revision, history []appsv1.ControllerRevision) (*appsv1.ControllerRevision, error) {
	source, err := h.Code.Source(ctx, client.ObjectKeyFromObject(function), r)
	if err != nil {
		return nil, err
	}
	r.Spec = new(*r.Spec)
	r.Spec.Source = source
	stored := object(function, r, 1)
	if len(history) > 0 {
		stored.Revision += history[len(history)-1].Revision
	}
	if err := h.Client.Create(ctx, stored); err != nil {
		return stored, client.IgnoreAlreadyExists(err) // The cache is behind.
	}
	return stored, mark(ctx, h.Client, stored, function.UID)
}

// renumber makes the numbers rise along history. Two are equal if one was chosen from
// a stale cache, or before a restore had brought back the other.
func (h *History) renumber(ctx context.Context, history []appsv1.ControllerRevision) error {
	for i := 1; i < len(history); i++ {
		if history[i].Revision > history[i-1].Revision {
			continue
		}
		next := history[i].DeepCopy()
		next.Revision = history[i-1].Revision + 1
		err := h.Client.Patch(ctx, next, client.MergeFromWithOptions(&history[i], client.MergeFromWithOptimisticLock{}))
		if err != nil && !apierrors.IsConflict(err) { // After a conflict, the cache's update follows.
			return fmt.Errorf("renumber revision %s: %w", next.Name, err)
		}
		history[i].Revision = next.Revision
	}
	return nil
}

// list returns the revisions that carry a function's name, by number. They share
// their maps with the cache.
func list(ctx context.Context, cache client.Reader, function types.NamespacedName) ([]appsv1.ControllerRevision, error) {
	var found appsv1.ControllerRevisionList
	if err := cache.List(ctx, &found, client.InNamespace(function.Namespace), client.MatchingFields{ByFunction: function.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list revisions: %w", err)
	}
	slices.SortFunc(found.Items, func(a, b appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
	return found.Items, nil
}

// isOriginal reports whether this very object has been marked, and not the one that it is a copy of.
func isOriginal(stored *appsv1.ControllerRevision) bool {
	uid, marked := stored.Annotations[api.AnnotationRevisionUID]
	return marked && uid == string(stored.UID)
}

// mark ties a revision's life to that of a Function. It takes a write of its own,
// since the API server chooses the UID.
func mark(ctx context.Context, c client.Writer, stored *appsv1.ControllerRevision, function types.UID) error {
	patch := encode(map[string]any{"metadata": map[string]any{
		"uid":             stored.UID,
		"annotations":     map[string]types.UID{api.AnnotationFunctionUID: function, api.AnnotationRevisionUID: stored.UID},
		"ownerReferences": nil,
	}})
	if err := c.Patch(ctx, stored, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("mark revision %s: %w", stored.Name, err)
	}
	return nil
}

func remove(ctx context.Context, c client.Writer, stored *appsv1.ControllerRevision) error {
	// A conflict means that the name has passed to a restored copy.
	err := c.Delete(ctx, stored, client.Preconditions{UID: &stored.UID})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete revision %s: %w", stored.Name, err)
	}
	return nil
}

func keyOf(function metav1.Object, revision string) client.ObjectKey {
	return client.ObjectKey{Namespace: function.GetNamespace(), Name: function.GetName() + "-" + revision}
}

func object(function metav1.Object, r core.Revision, number int64) *appsv1.ControllerRevision {
	key := keyOf(function, r.Name)
	annotations := map[string]string{api.AnnotationFunctionUID: string(function.GetUID())}
	if r.Source != nil {
		annotations[api.AnnotationSource] = string(encode(r.Source))
	}
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   key.Namespace,
			Name:        key.Name,
			Labels:      map[string]string{api.LabelFunction: function.GetName(), api.LabelRevision: r.Name},
			Annotations: annotations,
		},
		Data:     runtime.RawExtension{Raw: sortKeys(encode(r.Spec))},
		Revision: number,
	}
}

// sortKeys gives JSON the form that it has after any patch. A ControllerRevision's
// data is immutable byte for byte, so in another form it could not be patched.
func sortKeys(data []byte) []byte {
	var fields map[string]any
	_ = json.Unmarshal(data, &fields) // it comes from encode
	sorted, _ := json.Marshal(fields)
	return sorted
}
