package credentials

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
)

// A fixture is a server, its Routes and its Secrets.
type fixture struct {
	cache.Informers
	t       *testing.T
	routes  *controllertest.FakeInformer
	cluster *fake.Clientset
	server  *Server
}

func (f *fixture) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return f.routes, nil
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func run(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, routes: controllertest.NewFakeInformer(controllertest.Synced), cluster: fake.NewSimpleClientset()}
		f.server = NewServer(f.cluster, f)
		if err := f.server.Follow(nil, nil); status.Code(err) != codes.Unavailable {
			t.Errorf("a standby answers %v", err)
		}
		f.must(f.server.Lead(t.Context()))
		test(f)
	})
}

// A stream keeps the last that it was told of each Secret.
type stream struct {
	rpc.Credentials_FollowServer
	t    *testing.T
	told map[string]string
}

func (s *stream) Context() context.Context { return s.t.Context() }

func (s *stream) Send(update *rpc.CredentialUpdate) error {
	c := update.GetCredential()
	text := c.GetSecret() + " " + strings.TrimPrefix(c.GetState().String(), "CREDENTIAL_STATE_") + string(c.GetEntries()["key"])
	if update.GetComplete() {
		text = "complete"
	}
	s.told[c.GetSecret()] = text
	return nil
}

func (f *fixture) connect() *stream {
	s := &stream{t: f.t, told: map[string]string{}}
	go func() { _ = f.server.Follow(nil, s) }()
	return s
}

// want checks what has been sent since the last check.
func (s *stream) want(want ...string) {
	s.t.Helper()
	synctest.Wait()
	var got []string
	for _, text := range s.told {
		got = append(got, text)
	}
	clear(s.told)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("sent (-want +got):\n%s", diff)
	}
}

func route(namespace, name, secret string) *v1alpha1.Route {
	return &v1alpha1.Route{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.RouteSpec{Auth: &v1alpha1.RouteAuth{HMAC: &v1alpha1.HMACAuth{SecretName: secret}}},
	}
}

func hook(namespace, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hook"}, Data: map[string][]byte{"key": []byte(value)}}
}

func TestRoutersFollowASecretForAsLongAsARouteNamesIt(t *testing.T) {
	run(t, func(f *fixture) {
		secrets, ctx := f.cluster.CoreV1().Secrets("team"), f.t.Context()
		f.must(f.cluster.Tracker().Add(hook("other", "=theirs")))
		s := f.connect()
		s.want("complete")

		a, b := route("team", "a", "hook"), route("team", "b", "hook")
		f.routes.Add(a)
		f.routes.Add(b)
		s.want("hook MISSING")
		f.must(f.cluster.Tracker().Add(hook("team", "=1")))
		s.want("hook PRESENT=1")

		f.routes.Delete(a)
		s.want()
		_, err := secrets.Update(ctx, hook("team", "=2"), metav1.UpdateOptions{})
		f.must(err)
		s.want("hook PRESENT=2")
		f.connect().want("complete", "hook PRESENT=2")
		f.must(secrets.Delete(ctx, "hook", metav1.DeleteOptions{}))
		s.want("hook MISSING")

		open := b.DeepCopy()
		open.Spec.Auth = nil
		f.routes.Update(b, open)
		s.want("hook UNUSED")
		f.must(f.cluster.Tracker().Add(hook("team", "=3")))
		s.want()
		f.connect().want("complete")
	})
}

func TestOneNamespaceHasABoundedShare(t *testing.T) {
	run(t, func(f *fixture) {
		s := f.connect()
		for i := range maxPerNamespace {
			f.routes.Add(route("team", fmt.Sprint(i), fmt.Sprint(i)))
		}
		synctest.Wait()
		clear(s.told)
		f.routes.Add(route("team", "late", "late"))
		f.routes.Add(route("other", "a", "theirs"))
		s.want("late REFUSED", "theirs MISSING")
		f.routes.Delete(route("team", "0", "0"))
		s.want("0 UNUSED", "late MISSING")
	})
}

func TestOldestRoutesKeepTheirSecretsInAnyOrderOfArrival(t *testing.T) {
	run(t, func(f *fixture) {
		const count = 2 * maxPerNamespace
		want := []string{"complete"}
		for _, age := range rand.Perm(count) {
			// The youngest Routes name the Secrets of the oldest.
			for _, created := range []int{2*count - age, age} {
				r := route("team", fmt.Sprint(created), fmt.Sprint(age))
				r.CreationTimestamp = metav1.Unix(int64(created), 0)
				f.routes.Add(r)
			}
			want = append(want, fmt.Sprint(age, map[bool]string{true: " MISSING", false: " REFUSED"}[age < maxPerNamespace]))
		}
		slices.Sort(want)
		synctest.Wait()
		s := f.connect()
		s.want(want...)
		f.routes.Delete(route("team", "0", "0"))
		s.want("0 REFUSED", "100 MISSING")
	})
}
