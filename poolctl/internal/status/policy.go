package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/internal/x/wakeup"
	"simmer.dev/simmer/poolctl/internal/pods"
	"simmer.dev/simmer/poolctl/internal/requeue"
	"simmer.dev/simmer/poolctl/internal/revision"
)

// auditDelay gathers changes, since an audit reads every object of the cache.
const auditDelay = 2 * time.Second

// PolicySource knows all Policies, and the labels of all namespaces.
type PolicySource interface {
	Snapshot() ([]*v1alpha1.Policy, map[string]map[string]string)
	Subscribe() <-chan struct{}
}

// Policies writes, in each Policy's status, which existing objects break it.
type Policies struct {
	Client client.Client
	Events events.EventRecorder
	Source PolicySource
	// Served are the only namespaces that count, if there are any.
	Served []string

	requeue requeue.Source
}

// Register adds the controller to mgr.
func (w *Policies) Register(mgr manager.Manager) error {
	if err := builder.ControllerManagedBy(mgr).For(&v1alpha1.Policy{}).WatchesRawSource(&w.requeue).Complete(w); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		changed := wakeup.New()
		note := func(client.Object) {
			changed.Send()
		}
		for _, kind := range auditedKinds() {
			if err := informer.Follow(ctx, mgr.GetCache(), kind.object, note, note); err != nil {
				return err
			}
		}
		for rules := w.Source.Subscribe(); ctx.Err() == nil; {
			policies, _ := w.Source.Snapshot()
			for _, p := range policies {
				w.requeue.Add(client.ObjectKeyFromObject(p), auditDelay)
			}
			select {
			case <-ctx.Done():
			case <-changed:
			case <-rules:
			}
		}
		return nil
	}))
}

type auditedKind struct {
	name   string
	object client.Object
	list   client.ObjectList
}

// auditedKinds has Deployments before their pods.
func auditedKinds() []auditedKind {
	return []auditedKind{
		{"Deployment", &appsv1.Deployment{}, &appsv1.DeploymentList{}},
		{"Pod", &corev1.Pod{}, &corev1.PodList{}},
		{"Function", &v1alpha1.Function{}, &v1alpha1.FunctionList{}},
		{"Route", &v1alpha1.Route{}, &v1alpha1.RouteList{}},
		{"Trigger", &v1alpha1.Trigger{}, &v1alpha1.TriggerList{}},
	}
}

// Reconcile implements reconcile.Reconciler.
func (w *Policies) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var p v1alpha1.Policy
	if err := w.Client.Get(ctx, request.NamespacedName, &p); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	selected := w.selected(&p)
	found, err := w.audit(ctx, p.Name, selected)
	if err != nil {
		return reconcile.Result{}, err
	}
	before := p.Status
	next := v1alpha1.PolicyStatus{
		ObservedGeneration: p.Generation, Conditions: slices.Clone(before.Conditions),
		Namespaces: int32(len(selected)), ViolationCount: int32(len(found)),
		Violations: found[:min(len(found), v1alpha1.MaxPolicyViolations)],
	}
	reason, message := api.ReasonReady, "no object breaks the policy"
	if errs := policy.Validate(&p); len(errs) > 0 {
		reason, message = api.ReasonInvalidPolicy, errs.ToAggregate().Error()
	} else if len(found) > 0 {
		message = "existing objects break the policy; status.violations lists them"
	}
	newReason := setReady(&next.Conditions, p.Generation, reason, message)
	if equality.Semantic.DeepEqual(next, before) {
		return reconcile.Result{}, nil
	}
	// A merge patch empties a list only if it names it.
	if written, err := merge(ctx, w.Client, &p, struct {
		v1alpha1.PolicyStatus
		Violations []v1alpha1.PolicyViolation `json:"violations"`
	}{next, next.Violations}); !written {
		return reconcile.Result{}, err
	}
	if newReason {
		recordReason(w.Events, &p, reason, message)
	}
	if next.ViolationCount > before.ViolationCount {
		recordReason(w.Events, &p, api.ReasonPolicyViolation, fmt.Sprintf("violations have risen from %d to %d; status.violations lists them", before.ViolationCount, next.ViolationCount))
	}
	return reconcile.Result{}, nil
}

// selected returns the rules of each namespace that p selects. They hold the
// other Policies too, whose patches may be at odds with p's.
func (w *Policies) selected(p *v1alpha1.Policy) map[string]policy.Rules {
	policies, namespaces := w.Source.Snapshot()
	policies = append(slices.DeleteFunc(policies, func(other *v1alpha1.Policy) bool { return other.Name == p.Name }), p)
	if len(w.Served) > 0 {
		maps.DeleteFunc(namespaces, func(name string, _ map[string]string) bool { return !slices.Contains(w.Served, name) })
	}
	selected := map[string]policy.Rules{}
	for namespace, labels := range namespaces {
		if rules := policy.For(policies, namespace, labels); slices.Contains(rules.Names(), p.Name) {
			selected[namespace] = rules
		}
	}
	return selected
}

// audit returns the violations of one Policy. A Deployment that is listed stands for its pods.
func (w *Policies) audit(ctx context.Context, name string, selected map[string]policy.Rules) ([]v1alpha1.PolicyViolation, error) {
	var found []v1alpha1.PolicyViolation
	listedPools := map[types.NamespacedName]bool{}
	for _, kind := range auditedKinds() {
		if err := w.Client.List(ctx, kind.list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list %ss: %w", kind.name, err)
		}
		if err := meta.EachListItem(kind.list, func(item runtime.Object) error {
			object := item.(client.Object)
			if pod, ok := object.(*corev1.Pod); object.GetDeletionTimestamp() != nil || ok && listedPools[deploymentOf(pod)] {
				return nil
			}
			for _, v := range violations(selected[object.GetNamespace()], object) {
				if v.Policy != name {
					continue
				}
				found = append(found, v1alpha1.PolicyViolation{
					Namespace: object.GetNamespace(), Kind: kind.name, Name: object.GetName(), Field: v.Field, Message: clip.To(v.Message, maxNoteBytes),
				})
				if _, ok := object.(*appsv1.Deployment); ok {
					listedPools[client.ObjectKeyFromObject(object)] = true
				}
			}
			return nil
		}); err != nil {
			return nil, fmt.Errorf("read %ss: %w", kind.name, err)
		}
	}
	slices.SortStableFunc(found, func(a, b v1alpha1.PolicyViolation) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return found, nil
}

func deploymentOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: cmp.Or(pods.Deployment(pod), pod.Annotations[api.AnnotationPool])}
}

func violations(rules policy.Rules, object client.Object) policy.Violations {
	if f, ok := object.(*v1alpha1.Function); ok {
		object = revision.Padded(f)
	}
	found := rules.Check(object)
	if pod, ok := object.(*corev1.Pod); ok {
		found = append(found, rules.CheckPatched(pod)...)
	}
	if f, ok := object.(*v1alpha1.Function); ok && f.Status.Source != nil && f.Status.Source.Fetched != nil {
		found = append(found, rules.CheckFetched(&f.Spec.Source, f.Status.Source.Fetched.Size)...)
	}
	return found
}
