package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/certs"
)

const (
	apiServer = "192.0.2.1:1"
	stranger  = "192.0.2.2:1"
)

// A fixture's hook admits everything, but holds the requests of the namespace "greedy" until release is closed.
type fixture struct {
	t        *testing.T
	handler  http.Handler
	key      string
	optional bool
	held     atomic.Int64
	release  chan struct{}
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, key: "key", release: make(chan struct{})}
	hook := admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		if request.Namespace == "greedy" {
			f.held.Add(1)
			<-f.release
		}
		return admission.Allowed("")
	})
	var err error
	f.handler, err = New(Config{
		Hooks: map[string]admission.Handler{"/hook": hook}, Key: func() string { return f.key }, TicketsOptional: func() bool { return f.optional },
	})
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) post(from, path string, body io.Reader, size int) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, path, body)
	request.RemoteAddr, request.ContentLength = from, int64(size)
	request.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	f.handler.ServeHTTP(recorder, request)
	return recorder
}

func (f *fixture) review(from, path string, request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	body, err := json.Marshal(admissionv1.AdmissionReview{Request: request})
	f.must(err)
	var answer admissionv1.AdmissionReview
	f.must(json.Unmarshal(f.post(from, path, bytes.NewReader(body), len(body)).Body.Bytes(), &answer))
	return answer.Response
}

// ticketed returns an update with a spec in JSON, as an API server has it after the first webhook.
func (f *fixture) ticketed(namespace, spec string) *admissionv1.AdmissionRequest {
	request := &admissionv1.AdmissionRequest{Namespace: namespace, Name: "hello", Operation: admissionv1.Update}
	request.Resource.Resource, request.UserInfo.Username = "functions", "author"
	var patch []jsonpatch.Operation
	f.must(json.Unmarshal(f.review(apiServer, certs.TicketPath+f.key, request).Patch, &patch))
	request.Object.Raw = []byte(`{"metadata":{"selfLink":"` + patch[0].Value.(string) + `"},"spec":` + spec + `}`)
	return request
}

func text(size int) string { return `"` + strings.Repeat("x", size) + `"` }

func list(items int) string { return "[" + strings.Repeat("0,", items) + "0]" }

func TestTicketIsGoodOnlyForWhatTheAPIServerAuthorized(t *testing.T) {
	type request = admissionv1.AdmissionRequest
	for name, test := range map[string]struct {
		change   func(*fixture, *request)
		admitted bool
	}{
		"the same request":  {func(*fixture, *request) {}, true},
		"no ticket":         {func(_ *fixture, r *request) { r.Object.Raw = []byte(`{}`) }, false},
		"during an upgrade": {func(f *fixture, r *request) { r.Object.Raw, f.optional = []byte(`{}`), true }, true},
		"another namespace": {func(_ *fixture, r *request) { r.Namespace = "other" }, false},
		"another name":      {func(_ *fixture, r *request) { r.Name = "other" }, false},
		"another user":      {func(_ *fixture, r *request) { r.UserInfo.Username = "other" }, false},
		"another group":     {func(_ *fixture, r *request) { r.UserInfo.Groups = []string{"other"} }, false},
		"another resource":  {func(_ *fixture, r *request) { r.Resource.Resource = "deployments" }, false},
		"another operation": {func(_ *fixture, r *request) { r.Operation = admissionv1.Create }, false},
		"a dry run":         {func(_ *fixture, r *request) { r.DryRun = new(true) }, false},
		"another key":       {func(f *fixture, _ *request) { f.key = "other" }, false},
		"too late":          {func(*fixture, *request) { time.Sleep(ticketLifetime) }, false},
		"no key yet": {func(f *fixture, r *request) {
			f.key = ""
			r.Object.Raw = []byte(`{"metadata":{"selfLink":"` + ticket("", admission.Request{AdmissionRequest: *r}, time.Now().Unix()+1) + `"}}`)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				r := f.ticketed("team", "{}")
				test.change(f, r)
				got := f.review(stranger, "/hook", r)
				if got.Allowed != test.admitted || !got.Allowed && !strings.Contains(got.Result.Message, "has no ticket") {
					t.Errorf("got %+v, want admitted to be %t", got, test.admitted)
				}
			})
		})
	}
}

func TestRequestOutsideTheLimitsReachesNoHook(t *testing.T) {
	f := newFixture(t)
	for name, test := range map[string]struct {
		path, body string
		want       int
	}{
		"no key":           {certs.TicketPath, "{}", http.StatusNotFound},
		"a wrong key":      {certs.TicketPath + "kez", "{}", http.StatusNotFound},
		"YAML":             {"/hook", "request: {}", http.StatusBadRequest},
		"too many bytes":   {"/hook", text(maxBodyBytes), http.StatusRequestEntityTooLarge},
		"too many values":  {"/hook", `["\\",` + list(maxValues) + "]", http.StatusRequestEntityTooLarge},
		"commas in a text": {"/hook", `{"code":"\"` + list(maxValues) + `"}`, http.StatusOK},
	} {
		if got := f.post(stranger, test.path, strings.NewReader(test.body), len(test.body)); got.Code != test.want {
			t.Errorf("%s: got %d %q, want %d", name, got.Code, got.Body, test.want)
		}
	}
}

func TestNamespaceOverItsBudgetDelaysNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		spec                   string
		sent, running, refused int64
	}{
		"large objects":         {text(1 << 20), 20, 4, 13},
		"objects of many items": {list(maxValues - 100), 20, 1, 0},
		"many small objects":    {"{}", 300, 256, 44},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				greedy := f.ticketed("greedy", test.spec)
				var refused atomic.Int64
				for range test.sent {
					go func() {
						if got := f.review(apiServer, "/hook", greedy); !got.Allowed && strings.Contains(got.Result.Message, "OverBudget") {
							refused.Add(1)
						}
					}()
				}
				synctest.Wait()
				if f.held.Load() != test.running || refused.Load() != test.refused {
					t.Errorf("%d run and %d were refused, want %d and %d", f.held.Load(), refused.Load(), test.running, test.refused)
				}
				start := time.Now()
				if got := f.review(apiServer, "/hook", f.ticketed("modest", text(1<<20))); !got.Allowed || time.Since(start) > 0 {
					t.Errorf("another namespace got %+v after %s, want it admitted at once", got, time.Since(start))
				}
				close(f.release)
			})
		})
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestStalledBodiesOfUnknownHostsDelayNoAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		stalled := readerFunc(func([]byte) (int, error) {
			f.held.Add(1)
			<-f.release
			return 0, io.EOF
		})
		f.review(stranger, "/hook", f.ticketed("team", "{}")) // An update's ticket does not make it an API server.
		for range 10 {
			go f.post(stranger, "/hook", stalled, maxBodyBytes)
		}
		synctest.Wait()
		start := time.Now()
		if got := f.review(apiServer, "/hook", f.ticketed("team", text(1<<20))); !got.Allowed || time.Since(start) > 0 || f.held.Load() != 1 {
			t.Errorf("got %+v after %s, with %d stalled bodies in memory; want it admitted at once, and 1", got, time.Since(start), f.held.Load())
		}
		close(f.release)
	})
}
