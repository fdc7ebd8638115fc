package watch

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

func TestOnlyAListIsCutAtTheSizeOfAPage(t *testing.T) {
	object := fmt.Sprintf(`{"apiVersion":"v1","kind":"Thing","data":%q}`, strings.Repeat("x", maxPageBytes/2))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			fmt.Fprint(w, strings.Repeat(`{"type":"ADDED","object":`+object+"}\n", 3))
		} else {
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ThingList","items":[%s,%s]}`, object, object)
		}
	}))
	defer server.Close()
	things := dynamic.NewForConfigOrDie(&rest.Config{
		Host: server.URL, WrapTransport: func(next http.RoundTripper) http.RoundTripper { return pageLimiter{next} },
	}).Resource(schema.GroupVersionResource{Version: "v1", Resource: "things"})

	_, err := things.List(t.Context(), metav1.ListOptions{})
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
		t.Errorf("got %v, want the page too large", err)
	}
	stream, err := things.Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Stop()
	for i := range 3 {
		if got := (<-stream.ResultChan()).Type; got != watch.Added {
			t.Errorf("event %d is %q", i, got)
		}
	}
}
