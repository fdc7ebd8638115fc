//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// httpdImage pushes an image that serves its variable WORD on a port, and says so only in its configuration.
func httpdImage(h *harness.Harness, port string) string {
	base, err := name.NewTag(os.Getenv("PUSHED_SHELL_IMAGE"), name.Insecure, name.StrictValidation)
	h.Must(err)
	image, err := remote.Image(base)
	h.Must(err)
	image, err = mutate.Config(image, v1.Config{
		Entrypoint:   []string{"sh", "-c"},
		Cmd:          []string{`echo "$WORD $(id -u)" >index.html; exec httpd -f -p ` + port},
		Env:          []string{"PATH=/usr/bin:/bin"},
		WorkingDir:   "/dev/shm",
		ExposedPorts: map[string]struct{}{port + "/tcp": {}},
	})
	h.Must(err)
	tag := base.Tag(h.Namespace)
	h.Must(remote.Write(tag, image))
	return tag.String()
}

// webServer creates the Deployment web, which is no pool.
func webServer(h *harness.Harness, change func(*corev1.Container)) *appsv1.Deployment {
	return h.Pool("web", harness.Exec, 1, asApplication, func(d *appsv1.Deployment) {
		container := &d.Spec.Template.Spec.Containers[0]
		container.Command, container.ReadinessProbe = nil, nil
		change(container)
	})
}

// wantReleased checks that the namespace has only the application, as it was.
func wantReleased(t *testing.T, h *harness.Harness, before *appsv1.Deployment) {
	t.Helper()
	after := before.DeepCopy()
	h.Must(h.Refresh(after))
	after.Annotations["deployment.kubernetes.io/revision"] = before.Annotations["deployment.kubernetes.io/revision"]
	if diff := cmp.Diff([]any{before.Labels, before.Annotations, before.Spec}, []any{after.Labels, after.Annotations, after.Spec}); diff != "" {
		t.Errorf("the Deployment was not restored (-want +got):\n%s", diff)
	}
	if left := h.Kubectl("get", "deployments,functions.simmer.dev,routes.simmer.dev", "--output=name"); left != "deployment.apps/web\n" {
		t.Errorf("the namespace has\n%s", left)
	}
	if claimed := h.Kubectl("get", "pods", "--selector", api.LabelFunction, "--output=name"); claimed != "" {
		t.Errorf("claimed pods are left:\n%s", claimed)
	}
	h.Eventually("the pool's NetworkPolicy is gone", func() error {
		if policies := h.Kubectl("get", "networkpolicies", "--output=name"); policies != "" {
			return errors.New(policies)
		}
		return nil
	})
}

func TestServedApplicationScalesFromZeroAndAnswersUntilItIsBack(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// It listens on the loader's port, and its variable PORT is a database's.
	web := webServer(h, func(c *corev1.Container) {
		c.Command = []string{"sh", "-c"}
		c.Args = []string{`echo "$(WORD) $(PORT) $PORT $PWD" >index.html; exec httpd -f -p 8888`}
		c.Env = []corev1.EnvVar{{Name: "WORD", Value: "hello"}, {Name: "PORT", Value: "5432"}}
		c.WorkingDir = "/dev/shm"
	})
	const page = "hello 5432 5432 /dev/shm\n"
	h.Kubectl("expose", "deployment/web", "--port=80", "--target-port=8888")

	if _, err := h.Try("simmer", "env", "adopt", "web", "--serve", "--prefix", h.Path("web"), "--command", strings.Repeat("word ", 300)); err == nil {
		t.Fatal("a command that the API refuses was saved")
	}
	wantReleased(t, h, web)

	serve := []string{"env", "adopt", "web", "--serve", "--prefix", h.Path("web")}
	mustHold(t, h.Simmer(serve...), `Service "web"`, "stops working", "port 8888, by the Service web", "route.simmer.dev/web created")
	h.Simmer("function", "update", "web", "--idle-timeout=1s")
	h.AwaitInstances("web", 0)
	wantAnswers(t, h, map[string]string{"web": page})
	if again := h.Simmer(serve...); strings.Count(again, " unchanged\n") != 3 {
		t.Errorf("a second run printed\n%s", again)
	}

	// A function of the user's own makes the pool grow.
	h.Kubectl("annotate", "deployment/web", api.AnnotationMaxReplicas+"=2")
	h.Simmer("function", "create", "own", "--env=web", "--command=httpd -f -p $PORT", "--min-instances=4", "--wait=false")
	h.Eventually("the pool has grown", func() error {
		if replicas := h.Kubectl("get", "deployment/web", "--output=jsonpath={.spec.replicas}"); replicas != "2" {
			return fmt.Errorf("it has %s replicas", replicas)
		}
		return nil
	})
	if _, err := h.Try("simmer", "env", "release", "web"); err == nil || !strings.Contains(err.Error(), "no pool: own") {
		t.Fatalf("a release that would strand a function: %v", err)
	}

	released := make(chan error, 1)
	go func() {
		_, err := h.Try("simmer", "env", "release", "web", "--delete-functions")
		released <- err
	}()
	h.Eventually("the route no longer answers", func() error {
		if h.Call(harness.Request{Path: h.Path("web")}).Status == http.StatusOK {
			return errors.New("it does")
		}
		return nil
	})
	now := web.DeepCopy()
	h.Must(h.Refresh(now))
	if now.Labels[api.LabelEnvironment] != "" || now.Status.ObservedGeneration != now.Generation || now.Status.Replicas != 1 || now.Status.AvailableReplicas != 1 {
		t.Errorf("the route failed before the application was back: %+v", now.Status)
	}
	h.Must(<-released)
	wantReleased(t, h, web)
}

func TestServedCopyRunsTheCommandOfItsImage(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// It listens on the fetcher's port.
	web := webServer(h, func(c *corev1.Container) {
		c.Image, c.Env = httpdImage(h, "7841"), []corev1.EnvVar{{Name: "WORD", Value: "hello"}}
	})
	serve := []string{"env", "adopt", "web", "--serve", "--copy", "--replicas=1"}
	mustHold(t, h.Simmer(append(serve, "--dry-run=server", "--output=yaml")...), "kind: Deployment", "kind: Function", "kind: Route")
	mustHold(t, h.Simmer(serve...), "by the image", "port 7841, by the image's EXPOSE")
	if got := h.Call(harness.Request{Path: "/web/index.html"}); got.Reason() != api.ReasonRouteNotFound {
		t.Errorf("before it was published, a stranger got %s", got)
	}
	inside := h.Kubectl("exec", "deploy/web", "--", "wget", "-qO-", "http://simmer-router-internal."+harness.SystemNamespace+"/"+h.Namespace+"/web/index.html")
	mustHold(t, inside, "hello 1000")

	h.Simmer(append(serve, "--host", h.Host())...)
	if got := h.Call(harness.Request{Host: h.Host(), Path: "/index.html"}); got.Body != "hello 1000\n" {
		t.Errorf("got %s", got)
	}

	_, err := h.Try("simmer", append(serve, "--command=false")...)
	if err == nil {
		t.Fatal("a command that exits was served")
	}
	mustHold(t, err.Error(), "before it listened", "simmer env release web-pool")
	h.Simmer("env", "release", "web")
	wantReleased(t, h, web)
}
