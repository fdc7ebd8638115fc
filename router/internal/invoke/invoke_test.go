package invoke

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/invocation"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start returns a Listener that knows the key "open" in the namespace team, and its URL.
// Behind it, a call is answered with its Invocation's function and its body's length.
func start(t *testing.T) (*Listener, string) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	listener := NewListener(fake.NewClientBuilder().WithScheme(scheme).WithObjects(&v1alpha1.Invocation{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: invocation.Name("open")},
		Spec:       v1alpha1.InvocationSpec{Function: "hello"},
	}).Build(), nil)
	behind := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, FromRequest(r).Spec.Function, " ", size)
	})}
	go func() { _ = behind.Serve(listener) }()
	front := httptest.NewServer(listener)
	t.Cleanup(func() {
		front.Close()
		_ = behind.Close()
	})
	return listener, front.URL
}

func dial(t *testing.T, url, key string) (*websocket.Conn, *http.Response, error) {
	return websocket.Dial(t.Context(), url, &websocket.DialOptions{HTTPHeader: http.Header{invocation.HeaderKey: {key}}})
}

func TestKeyOpensAConnectionThatKnowsItsInvocation(t *testing.T) {
	_, url := start(t)
	socket, _, err := dial(t, url+"/team", "open")
	if err != nil {
		t.Fatal(err)
	}
	conn := websocket.NetConn(t.Context(), socket, websocket.MessageBinary)
	defer conn.Close()
	answers := bufio.NewReader(conn)
	for _, size := range []int{0, 1 << 20} {
		if _, err := fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("x", size)); err != nil {
			t.Fatal(err)
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(response.Body); string(got) != fmt.Sprint("hello ", size) {
			t.Errorf("got %q for a body of %d bytes", got, size)
		}
	}
}

func TestHandshakeWithoutTheKeyIsRefused(t *testing.T) {
	listener, url := start(t)
	listener.lookupTimeout = 0
	refused := func(path, key string, want metav1.StatusReason) {
		t.Helper()
		_, response, err := dial(t, url+path, key)
		if err == nil {
			t.Fatalf("%s was opened by %q", path, key)
		}
		var status metav1.Status
		if err := json.NewDecoder(response.Body).Decode(&status); err != nil || status.Kind != "Status" || status.Reason != want {
			t.Errorf("%s with %q: got %+v, %v; want %s", path, key, status, err, want)
		}
	}
	refused("/team", "", metav1.StatusReasonBadRequest)
	refused("/team/more", "open", metav1.StatusReasonBadRequest)
	refused("/team", "wrong", metav1.StatusReasonUnauthorized)
	refused("/team", invocation.Name("open"), metav1.StatusReasonUnauthorized) // what a reader of Invocations learns
	refused("/strangers", "open", metav1.StatusReasonUnauthorized)
	for range 300 {
		refused("/team", "junk", metav1.StatusReasonUnauthorized)
	}
	socket, _, err := dial(t, url+"/team", "open")
	if err != nil {
		t.Fatalf("after many wrong keys the right one got %v", err)
	}
	_ = socket.CloseNow()
}

func TestKeyWaitsForTheCacheToCatchUp(t *testing.T) {
	listener, url := start(t)
	misses := 3
	listener.invocations = interceptor.NewClient(listener.invocations.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			misses--
			if misses >= 0 {
				key.Name = "absent"
			}
			return c.Get(ctx, key, obj)
		},
	})
	socket, _, err := dial(t, url+"/team", "open")
	if err != nil {
		t.Fatal(err)
	}
	_ = socket.CloseNow()
}
