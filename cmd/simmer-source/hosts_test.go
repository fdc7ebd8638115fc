package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/origintest"
)

func hostOf(url string) string { return strings.TrimPrefix(url, "http://") }

// within gives a task the hosts of a namespace with three Policies, of which only "strict" limits it.
func within(task prepare.Task, hosts ...string) prepare.Task {
	listing := func(name string, mode v1alpha1.PolicyMode, hosts []string) *v1alpha1.Policy {
		return &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.PolicySpec{Mode: mode, Sources: v1alpha1.SourceRules{Hosts: hosts}}}
	}
	task.Hosts = policy.For([]*v1alpha1.Policy{
		listing("loose", v1alpha1.PolicyEnforce, []string{"*"}),
		listing("strict", v1alpha1.PolicyEnforce, append([]string{}, hosts...)),
		listing("warning", v1alpha1.PolicyWarn, []string{}),
	}, "shop", nil).SourceHosts()
	return task
}

func TestPolicysHostsBoundWhereAServerLeads(t *testing.T) {
	repository := origintest.NewRepository(t)
	repository.Commit(files{"main.py": "code"})
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	origintest.Push(t, hostOf(serve(t, images))+"/shop:1", origintest.Image(t, files{"main.py": "code"}))

	var visits atomic.Int32
	// By name, since the registry's client follows no link to a private address.
	elsewhere := strings.Replace(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, "/v2/"):
			images.ServeHTTP(w, r)
		case strings.HasPrefix(path, origintest.RepositoryPath):
			r.SetBasicAuth(origintest.User, origintest.Password)
			repository.Handler().ServeHTTP(w, r)
		default:
			fmt.Fprint(w, `{"token": "any"}`)
		}
	})), "127.0.0.1", "localhost", 1)
	redirecting := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v2/") && !strings.Contains(r.URL.Path, "/blobs/") {
			images.ServeHTTP(w, r)
			return
		}
		http.Redirect(w, r, elsewhere+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}))
	challenging := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			images.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+elsewhere+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	fromImage := func(url string) prepare.Task {
		return prepare.Task{Source: &v1alpha1.Source{OCI: &v1alpha1.OCISource{Image: hostOf(url) + "/shop:1", Insecure: true}}}
	}

	for name, test := range map[string]struct {
		task prepare.Task
		// own is empty for an image, whose registry need not be listed.
		own []string
	}{
		"a download":       {fromURL(redirecting+"/main.py?signature="+origintest.Password, ""), []string{hostOf(redirecting)}},
		"a repository":     {fromGit(redirecting+origintest.RepositoryPath, "", ""), []string{hostOf(redirecting)}},
		"an image's blobs": {task: fromImage(redirecting)},
		"an image's token": {task: fromImage(challenging)},
	} {
		t.Run(name, func(t *testing.T) {
			visits.Store(0)
			fetched(t, within(test.task, test.own...)).fails(api.ReasonPolicyViolation, fmt.Sprintf(`policy "strict": the source leads to the host %q`, hostOf(elsewhere)))
			if got := visits.Load(); got != 0 {
				t.Errorf("the other host got %d requests", got)
			}
			fetched(t, within(test.task, append(test.own, hostOf(elsewhere))...)).content()
		})
	}
}
