package references

import (
	"context"
	"testing"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/kinds"
)

func TestDeclaredUploadNeedsNoReadWhenOthersHaveUsedThemUp(t *testing.T) {
	declaring := func(name string) *v1alpha1.Function {
		function := &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		function.Spec.Source.Upload = &v1alpha1.UploadSource{SHA256: "abc", Size: 4}
		return function
	}
	events := watch.NewFakeWithChanSize(2, false)
	events.Add(declaring("cart"))
	events.Delete(declaring("deleted"))
	events.Stop()
	c := NewCluster(fake.NewClientBuilder().WithScheme(kinds.Scheme()).WithObjects(declaring("listed"), declaring("deleted")).WithInterceptorFuncs(interceptor.Funcs{
		Watch: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
			return events, nil
		},
	}).Build())
	c.reads = rate.NewLimiter(0, 0)
	if err := c.watch(t.Context(), ""); err != nil {
		t.Fatal(err)
	}

	for _, name := range []string{"listed", "cart"} {
		if upload, err := c.Upload(t.Context(), "shop", name, "sha256:abc"); err != nil || upload == nil || upload.Size != 4 {
			t.Errorf("%s: got %v and %v, want the declaration", name, upload, err)
		}
	}
	for name, digest := range map[string]string{"cart": "sha256:other", "deleted": "sha256:abc"} {
		if upload, err := c.Upload(t.Context(), "shop", name, digest); upload != nil || err == nil {
			t.Errorf("%s: got %v and %v, want to be told to come again", name, upload, err)
		}
	}
}
