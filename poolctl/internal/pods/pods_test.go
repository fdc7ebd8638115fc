package pods

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/core"
)

type (
	set    = map[string]string
	owners = []metav1.OwnerReference
)

var (
	target = core.Pod{UID: "pod-uid", Name: "pod", Pool: core.PoolKey{Namespace: "team"}}
	claim  = &rpc.Claim{FunctionName: "hello", FunctionUid: "function-uid", Revision: "r1"}

	function    = metav1.OwnerReference{APIVersion: "simmer.dev/v1alpha1", Kind: "Function", Name: "hello", UID: "function-uid", Controller: new(true)}
	replicaSet  = metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "my-pool-abc", UID: "set-uid", Controller: new(true)}
	statefulSet = metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "my-pool", UID: "set-uid", Controller: new(true)}
	bystander   = metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "inventory", UID: "other-uid"}

	errDown = apierrors.NewServiceUnavailable("the API server is down")
)

func cluster(meta metav1.ObjectMeta, faults interceptor.Funcs) client.Client {
	meta.Namespace, meta.Name, meta.UID = target.Pool.Namespace, target.Name, target.UID
	return fake.NewClientBuilder().WithObjects(&corev1.Pod{ObjectMeta: meta}).WithInterceptorFuncs(faults).Build()
}

func read(t *testing.T, c client.Client) metav1.ObjectMeta {
	t.Helper()
	var pod corev1.Pod
	if err := c.Get(t.Context(), client.ObjectKey{Namespace: target.Pool.Namespace, Name: target.Name}, &pod); err != nil {
		t.Fatal(err)
	}
	return metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences}
}

func TestRelabelHasOneResultHoweverOftenItIsSent(t *testing.T) {
	const drop = " app, ," + api.LabelEnvironment
	for name, test := range map[string]struct{ before, after metav1.ObjectMeta }{
		"a Deployment's pod leaves its ReplicaSet": {
			metav1.ObjectMeta{Labels: set{"app": "a", "pod-template-hash": "abc"}, OwnerReferences: owners{bystander, replicaSet}},
			metav1.ObjectMeta{
				Labels: set{"app": "a"}, OwnerReferences: owners{function, bystander},
				Annotations: set{api.AnnotationPool: "my-pool", api.AnnotationTemplateHash: "abc", safeToEvict: "true"},
			},
		},
		"a StatefulSet's pod keeps its owner": {
			metav1.ObjectMeta{Labels: set{"app": "a"}, OwnerReferences: owners{statefulSet}},
			metav1.ObjectMeta{Labels: set{"app": "a"}, OwnerReferences: owners{statefulSet}},
		},
		"a bare pod gets an owner": {
			metav1.ObjectMeta{Labels: set{}},
			metav1.ObjectMeta{Labels: set{}, OwnerReferences: owners{function}, Annotations: set{safeToEvict: "true"}},
		},
		"drop-labels drops all but the pool's label": {
			metav1.ObjectMeta{Labels: set{"app": "a", "cost": "b"}, Annotations: set{api.AnnotationDropLabels: drop}},
			metav1.ObjectMeta{
				Labels: set{"cost": "b"}, OwnerReferences: owners{function}, Annotations: set{api.AnnotationDropLabels: drop, safeToEvict: "true"},
			},
		},
		"the user's safe-to-evict stays": {
			metav1.ObjectMeta{Labels: set{}, Annotations: set{safeToEvict: "false"}},
			metav1.ObjectMeta{Labels: set{}, OwnerReferences: owners{function}, Annotations: set{safeToEvict: "false"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test.before.Labels[api.LabelEnvironment], test.after.Labels[api.LabelEnvironment] = "python", "python"
				test.after.Labels[api.LabelFunction], test.after.Labels[api.LabelRevision] = "hello", "r1"
				patches := 0
				c := cluster(test.before, interceptor.Funcs{
					Patch: func(ctx context.Context, c client.WithWatch, pod client.Object, patch client.Patch, _ ...client.PatchOption) error {
						err := c.Patch(ctx, pod, patch)
						patches++
						if patches == 1 {
							return errDown // it took effect, and the response is lost
						}
						return err
					},
				})
				for _, leader := range []string{"first", "next"} {
					if err := Relabel(t.Context(), c, target, claim); err != nil {
						t.Fatal(err)
					}
					if diff := cmp.Diff(test.after, read(t, c), cmpopts.EquateEmpty()); diff != "" {
						t.Errorf("after the %s leader (-want +got):\n%s", leader, diff)
					}
				}
			})
		})
	}
}

func TestRelabelEndsAtOnceWhenDeniedAndInTimeWhenUnanswered(t *testing.T) {
	denied := apierrors.NewForbidden(corev1.Resource("pods"), "pod", errors.New("policy"))
	for answer, want := range map[error]time.Duration{denied: 0, errDown: relabelTimeout} {
		synctest.Test(t, func(t *testing.T) {
			c := cluster(metav1.ObjectMeta{}, interceptor.Funcs{
				Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
					return answer
				},
			})
			start := time.Now()
			if err := Relabel(t.Context(), c, target, claim); !errors.Is(err, answer) || time.Since(start) != want {
				t.Errorf("got %v after %s, want %v after %s", err, time.Since(start), answer, want)
			}
		})
	}
}

func TestRelabelLeavesANamesakeAlone(t *testing.T) {
	c, gone := cluster(metav1.ObjectMeta{}, interceptor.Funcs{}), target
	gone.UID = "earlier"
	if err := Relabel(t.Context(), c, gone, claim); !apierrors.IsNotFound(err) || len(read(t, c).Labels) > 0 {
		t.Errorf("got %v and labels %v, want NotFound and none", err, read(t, c).Labels)
	}
}

func TestDeleteOutlastsAnOutageAndStopsAtANamesake(t *testing.T) {
	for _, last := range []error{nil, apierrors.NewConflict(corev1.Resource("pods"), "pod", errors.New("another UID"))} {
		synctest.Test(t, func(t *testing.T) {
			back := time.Now().Add(time.Hour)
			c := cluster(metav1.ObjectMeta{}, interceptor.Funcs{
				Delete: func(_ context.Context, _ client.WithWatch, _ client.Object, options ...client.DeleteOption) error {
					if only := new(client.DeleteOptions).ApplyOptions(options).Preconditions; only == nil || *only.UID != target.UID {
						t.Errorf("the delete has the preconditions %v, want the pod's UID", only)
					}
					if time.Now().Before(back) {
						return errDown
					}
					return last
				},
			})
			if err := Delete(t.Context(), c, target); err != nil || time.Since(back) < 0 || time.Since(back) > retryBackoff.Max {
				t.Errorf("got %v, %s after the outage", err, time.Since(back))
			}
		})
	}
}
