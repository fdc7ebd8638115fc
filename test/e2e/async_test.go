//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// An inbox is a server to which functions post.
type inbox struct {
	URL string

	mu    sync.Mutex
	posts []string
}

// newInbox answers each post with what reply returns.
func newInbox(h *harness.Harness, reply func(post string) string) *inbox {
	in := &inbox{}
	in.URL = h.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		post, _ := io.ReadAll(r.Body) // A short one matches nothing.
		in.mu.Lock()
		in.posts = append(in.posts, string(post))
		in.mu.Unlock()
		fmt.Fprint(w, reply(string(post)))
	}))
	return in
}

// with returns the posts that hold a phrase.
func (in *inbox) with(phrase string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.posts), func(post string) bool { return !strings.Contains(post, phrase) })
}

// await returns the first post that holds a phrase.
func (in *inbox) await(h *harness.Harness, phrase string) string {
	h.Eventually("a function posts "+phrase, func() error {
		if len(in.with(phrase)) == 0 {
			return fmt.Errorf("the posts are %q", in.with(""))
		}
		return nil
	})
	return in.with(phrase)[0]
}

var attemptNumber = regexp.MustCompile(`"x-simmer-attempt": "(\d+)"`)

func takesAsync(route *v1alpha1.Route) { route.Spec.Async = true }

func TestAsyncCallsAreStoredRetriedAndGivenUp(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	const maxAttempts = 4 // the dev cluster's

	// The function reports each call, and answers with the status that it gets back.
	held, release := context.WithCancel(t.Context())
	var mended atomic.Bool
	calls := newInbox(h, func(post string) string {
		switch {
		case strings.Contains(post, `"body": "held"`):
			<-held.Done()
		case strings.Contains(post, `"body": "refused"`):
			return "422"
		case strings.Contains(post, `"body": "moved"`):
			return "308"
		case strings.Contains(post, `"body": "busy"`):
			for i, status := range []string{"408", "425", "429"} {
				if strings.Contains(post, fmt.Sprintf(`"x-simmer-attempt": "%d"`, i+1)) {
					return status
				}
			}
		case strings.Contains(post, `"body": "broken"`) && !mended.Load(),
			strings.Contains(post, `"body": "flaky"`) && strings.Contains(post, `"x-simmer-attempt": "1"`):
			return "500"
		}
		return "200"
	})
	h.Pool("python", harness.Python, 1)
	h.Function("work", "python", harness.Files{"main.py": fmt.Sprintf(`import json, urllib.request

def main(context):
    call = dict(context.headers, method=context.method, params=context.params, query=context.query, body=context.body.decode())
    return "the answer", int(urllib.request.urlopen(%q, json.dumps(call).encode()).read())
`, calls.URL)}, func(f *v1alpha1.Function) { f.Spec.Scaling.MaxInstances = 1 })
	h.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "keys"}, StringData: map[string]string{"shop": "sesame-sesame-sesame"}})
	h.Simmer("route", "create", "work", "--function=work", "--path", h.Path("{job}"), "--api-key-secret=keys", "--api-key-header=X-Door")

	send := func(key, body string) harness.Response {
		return h.Call(harness.Request{Method: http.MethodPut, Path: h.Path("7?q=a"), Body: body, Header: http.Header{
			"Prefer": {"respond-async"}, "X-Door": {key}, "Cookie": {"session=sesame"}, "X-Note": {"kept"},
		}})
	}
	accept := func(body string) string {
		t.Helper()
		var answer struct{ ID string }
		got := send("sesame-sesame-sesame", body)
		if got.Status != http.StatusAccepted || json.Unmarshal([]byte(got.Body), &answer) != nil || answer.ID == "" {
			t.Fatalf("got %s, want 202 and an ID", got)
		}
		return answer.ID
	}
	if got := send("wrong", "intruder"); got.Reason() != api.ReasonUnauthorized {
		t.Errorf("a call with a wrong key got %s", got)
	}
	if got := send("sesame-sesame-sesame", strings.Repeat("x", 256<<10+1)); got.Reason() != api.ReasonBodyTooLarge {
		t.Errorf("a large call got %s", got)
	}

	// The caller has its answer while the function cannot have finished.
	id := accept("held")
	post := calls.await(h, id)
	release()
	for _, want := range []string{
		`"method": "PUT"`, `"params": {"job": "7"}`, `"query": {"q": "a"}`, `"x-note": "kept"`, `"x-simmer-caller": "shop"`, `"ce-id": "` + id,
	} {
		if !strings.Contains(post, want) {
			t.Errorf("the function got %s, want %s in it", post, want)
		}
	}

	busy, flaky, refused, moved, broken := accept("busy"), accept("flaky"), accept("refused"), accept("moved"), accept("broken")
	deadLetters := func(verb string, ids ...string) string {
		t.Helper()
		command := []string{"exec", "--namespace", harness.SystemNamespace, "deploy/simmer-triggers", "--", "/simmer-server", "dead-letters", verb, h.Namespace}
		return h.Kubectl(append(command, ids...)...)
	}
	h.Eventually("the function has an Event for a call that is given up", func() error {
		// Events with one reason are merged, so any call may be the one that is named.
		if got := h.Kubectl("events", "--for=functions.simmer.dev/work"); !strings.Contains(got, string(api.ReasonDeadLettered)) {
			return fmt.Errorf("it has\n%s", got)
		}
		return nil
	})
	h.Eventually("the calls have used their attempts", func() error {
		attempts := func(id string) (numbers string) {
			for _, post := range calls.with(id) {
				numbers += attemptNumber.FindStringSubmatch(post)[1]
			}
			return numbers
		}
		if got := []string{attempts(busy), attempts(flaky), attempts(broken)}; !slices.Equal(got, []string{"1234", "12", "1234"}) {
			return fmt.Errorf("the busy, the flaky and the broken call got the attempts %q", got)
		}
		return nil
	})
	var listed string
	h.Eventually("there are three dead letters", func() error {
		listed = deadLetters("list")
		if !strings.Contains(listed, refused) || !strings.Contains(listed, moved) || !strings.Contains(listed, broken) {
			return fmt.Errorf("got %q", listed)
		}
		return nil
	})
	type letter struct {
		ID, Body         string
		Attempts, Status int
	}
	for line := range strings.Lines(listed) {
		var got letter
		h.Must(json.Unmarshal([]byte(line), &got))
		if got != (letter{refused, "refused", 1, 422}) && got != (letter{moved, "moved", 1, 308}) && got != (letter{broken, "broken", maxAttempts, 500}) {
			t.Errorf("got the dead letter %s", line)
		}
	}
	if leaks := append(calls.with("sesame"), calls.with("intruder")...); len(leaks) > 0 || strings.Contains(listed, "sesame") {
		t.Errorf("a credential or a refused call was stored: %q\n%s", leaks, listed)
	}

	// On a route with no guard and no spec.async, these run at once, and store nothing.
	h.Function("public", "python", harness.Files{"main.py": `def main(): return "no", 400`})
	anonymous := harness.Request{Path: h.Path("open/door"), Header: http.Header{"Prefer": {"respond-async"}}}
	h.Route("public", func(route *v1alpha1.Route) { route.Spec.Path = anonymous.Path })
	for i := range 1100 {
		if got := h.Call(anonymous); got.Status != http.StatusBadRequest || got.Body != "no" {
			t.Fatalf("anonymous call %d got %s, want the function's own answer", i, got)
		}
	}
	if got := deadLetters("list"); got != listed {
		t.Errorf("the dead letters are now\n%s", got)
	}
	if got := deadLetters("delete", "--all", "--function=public"); got != "" {
		t.Errorf("deleting another function's dead letters printed %q", got)
	}

	deadLetters("delete", moved)
	mended.Store(true)
	deadLetters("retry", broken)
	h.Eventually("the dead letter runs again", func() error {
		if got := len(calls.with(broken)); got <= maxAttempts {
			return fmt.Errorf("it has run %d times", got)
		}
		return nil
	})
	if got := deadLetters("delete", "--all"); got != refused+" deleted\n" {
		t.Errorf("deleting what is left printed %q", got)
	}
}
