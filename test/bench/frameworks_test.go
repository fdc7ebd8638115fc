//go:build e2e

package bench

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/internal/harness"
	"simmer.dev/simmer/test/internal/lambdaapps"
	"simmer.dev/simmer/test/internal/nodeapps"
	"simmer.dev/simmer/test/internal/pythonapps"
)

// A project is a folder to deploy, and a request that it answers with a success.
type project struct {
	name, dir string
	request   harness.Request
}

// BenchmarkFrameworks times the first call of each framework's project, by turns with a plain handler on the same pool.
func BenchmarkFrameworks(b *testing.B) {
	python, node := greeters[0], greeters[1]
	b.Run("Python", func(b *testing.B) {
		h := newTidyHarness(b)
		index := h.Serve(pythonapps.Index())
		var projects []project
		for _, p := range pythonapps.All {
			projects = append(projects, project{p.Name, p.Make(b, index), harness.Request{Path: p.Page, Host: "localhost"}})
		}
		compareFirstCalls(b, h, python, h.Image(python.runtime), 5, 0, projects...)
	})
	b.Run("Node", func(b *testing.B) {
		h := newTidyHarness(b)
		var projects []project
		for _, p := range nodeapps.All {
			projects = append(projects, project{p.Name, p.Dir(b), harness.Request{Path: "/"}})
		}
		compareFirstCalls(b, h, node, h.Image(node.runtime), 5, 0, projects...)
	})
	b.Run("Servers", func(b *testing.B) {
		projects := []project{{lambdaapps.Go.Name, lambdaapps.Go.Make(b), harness.Request{Path: "/"}}}
		greet := harness.Request{
			Method: http.MethodPost, Path: "/greet?mark=!", Host: "localhost",
			Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, Body: "name=Ada",
		}
		for _, name := range []string{"php", "php-cgi", "sinatra", "java"} {
			projects = append(projects, project{name, filepath.Join("test/apps/servers", name), greet})
		}
		shell := greeter{"shell", harness.Exec, "hello.sh", "echo 'Hello, world!'"}
		compareFirstCalls(b, newTidyHarness(b), shell, os.Getenv("SERVERS_IMAGE"), 5, 0, projects...)
	})
}

// BenchmarkLambda holds the first call of a Lambda handler to that of a plain one.
func BenchmarkLambda(b *testing.B) {
	for i, lambda := range []greeter{
		{file: "lambda_function.py", source: `def lambda_handler(event, context): return {"statusCode": 200, "body": "Hello, world!\n"}`},
		{file: "index.js", source: `exports.handler = async (event, context) => ({ statusCode: 200, body: "Hello, world!\n" });`},
	} {
		plain := greeters[i]
		b.Run(plain.language, func(b *testing.B) {
			h := newTidyHarness(b)
			compareFirstCalls(b, h, plain, h.Image(plain.runtime), 15, 1.1, lambda.project(b, "lambda-"+plain.environment()))
		})
	}
}

func (g greeter) project(b *testing.B, name string) project {
	dir := b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, g.file), []byte(g.source), 0o644))
	return project{name, dir, harness.Request{Path: "/"}}
}

// compareFirstCalls records the median of each project, with a target for its ratio to plain unless atMost is 0.
func compareFirstCalls(b *testing.B, h *harness.Harness, plain greeter, image string, count int, atMost float64, projects ...project) {
	const spares = 2
	h.Simmer("env", "create", "pool", "--image", image, "--runtime", plain.environment(), "--replicas", "2")
	projects = append(projects, plain.project(b, "plain"))
	for _, p := range projects {
		// Each instance goes as soon as it has answered, so the next call is a first call again.
		h.Simmer("function", "create", p.name, "--env", "pool", "--code", p.dir, "--prefix", h.Path(p.name), "--idle-timeout", "1ms")
	}
	h.Kubectl("delete", "jobs", "--all", "--cascade=foreground")
	h.Kubectl("delete", "pods", "--all")

	samples := make([]figures.Samples, len(projects))
	for range rounds(count) {
		for i, p := range projects {
			awaitPods(h, spares)
			before := podNames(h)
			awaitIdleCores(b)
			p.request.Path = h.Path(p.name) + p.request.Path
			response := h.Call(p.request)
			if response.Status >= http.StatusMultipleChoices {
				b.Fatalf("%s answered %s", p.name, response)
			}
			samples[i].Add(response.Took)
			h.Eventually("the pod that answered is gone", func() error {
				if podNames(h).IsSuperset(before) {
					return errors.New("all are there")
				}
				return nil
			})
		}
	}
	reference := samples[len(samples)-1]
	for i, p := range projects[:len(projects)-1] {
		record(b, figures.Figure{
			Measure: "First call, " + p.name + ", p50", Unit: "ms", Samples: len(samples[i]),
			Value: samples[i].Median(), Against: "a plain " + plain.language + " handler", Reference: reference.Median(), AtMost: atMost,
		})
	}
}

func podNames(h *harness.Harness) sets.Set[string] {
	names := sets.New[string]()
	for _, pod := range h.Pods(nil) {
		names.Insert(pod.Name)
	}
	return names
}
