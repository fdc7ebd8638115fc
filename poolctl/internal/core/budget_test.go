package core

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/configuration"
)

func TestOneNamespaceCannotHoldUnboundedSecrets(t *testing.T) {
	for name, test := range map[string]struct{ fit, bytes int }{
		"many":  {maxFollowedObjects, 1},
		"large": {maxHeldBytes / (1 << 20), 1<<20 - 100},
	} {
		t.Run(name, func(t *testing.T) {
			c := New(time.Now, nil)
			content := &configuration.Content{Data: map[string][]byte{"used": []byte("x"), "unused": make([]byte, test.bytes)}}
			watches, shrunk := 0, map[string]*configuration.Content{}
			settle := func() {
				for actions, _ := c.Plan(); len(actions) > 0; actions, _ = c.Plan() {
					for _, action := range actions {
						switch action := action.(type) {
						case Follow:
							watches++
							c.SetObject(action.Object, cmp.Or(shrunk[action.Object.Name], content))
						case Unfollow:
							watches--
						}
					}
				}
			}
			add := func(namespace string, i int) types.UID {
				uid := types.UID(fmt.Sprint(namespace, i))
				secret := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: string(uid)}, Key: "used"}
				c.SetFunction(uid, Function{
					Name: types.NamespacedName{Namespace: namespace, Name: string(uid)}, MaxInstances: 1,
					Latest: Revision{Name: "r", Spec: &v1alpha1.FunctionSpec{
						Environment: string(uid),
						Env:         []v1alpha1.EnvVar{{Name: "A", ValueFrom: &v1alpha1.EnvVarSource{SecretKeyRef: secret}}},
					}},
				})
				settle()
				return uid
			}
			refused := func(uid types.UID) bool {
				status, _ := c.Status(uid)
				return status.Reason == api.ReasonInvalidConfig
			}

			var last types.UID
			for i := range test.fit {
				last = add("greedy", i)
			}
			excess, neighbour := add("greedy", test.fit), add("neighbour", 0)
			if refused(last) || !refused(excess) || refused(neighbour) || watches != min(test.fit+1, maxFollowedObjects)+1 {
				t.Fatalf("refused: the last to fit %t, the next %t, a neighbour %t; %d watches", refused(last), refused(excess), refused(neighbour), watches)
			}
			c.RemoveFunction(last)
			settle()
			if refused(excess) {
				t.Error("the function stays refused after room was made")
			}
			if test.fit == maxFollowedObjects {
				return
			}

			shrink := func(uid types.UID) {
				shrunk[string(uid)] = &configuration.Content{Data: map[string][]byte{"used": []byte("x")}}
				c.SetObject(ObjectKey{"greedy", configuration.Object{Kind: configuration.Secret, Name: string(uid)}}, shrunk[string(uid)])
				settle()
			}
			second, third := add("greedy", test.fit+1), add("greedy", test.fit+2)
			shrink(second)
			if refused(second) || !refused(third) {
				t.Errorf("once its own Secret has shrunk a function is refused: %t, and the next: %t", refused(second), refused(third))
			}
			shrink(excess)
			if refused(third) {
				t.Error("the function stays refused after another's Secret has shrunk")
			}
		})
	}
}

func TestOneSecretCannotBeCopiedWithoutBound(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	w.password, w.unchecked = strings.Repeat("x", 100<<10), true
	fit := maxValueBytes/(entryBytes+len(passwordVariable)+len(w.password)) + 1
	functions := make([]*simFunction, fit+2)
	for i := range functions {
		functions[i] = w.addFunction(withPassword)
	}
	plain := w.addFunction()
	w.settle()
	w.expectReason(functions[fit-1], api.ReasonReady)
	w.expectReason(functions[fit], api.ReasonOverBudget)
	w.expectReason(plain, api.ReasonReady)

	w.removeFunction(functions[0])
	w.settle()
	w.expectReason(functions[fit], api.ReasonReady)
	w.expectReason(functions[fit+1], api.ReasonOverBudget)
	w.rotate("short")
	w.settle()
	w.expectReason(functions[fit+1], api.ReasonReady)
}
