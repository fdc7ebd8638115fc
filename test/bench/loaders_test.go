//go:build e2e

package bench

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/internal/harness"
)

// The images that make bench adds to the node.
const (
	barePythonImage = "localhost/python-bare:dev"
	gunicornImage   = "localhost/gunicorn:dev"
	expressImage    = "localhost/express:dev"
)

const (
	loaderConnections = 32
	loaderRounds      = 5
)

// gunicornProgram takes the number of threads. With one, gunicorn uses its sync worker, and otherwise gthread.
const gunicornProgram = `
import sys
from flask import Flask
from gunicorn.app.base import BaseApplication

app = Flask("hello")

@app.get("/")
def hello():
    return "Hello, world!\n"

class Server(BaseApplication):
    def load_config(self):
        settings = {"bind": "0.0.0.0:8888", "workers": 1, "threads": int(sys.argv[1]), "worker_tmp_dir": "/dev/shm"}
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self):
        return app

Server().run()
`

const expressProgram = `
process.env.NODE_ENV = "production";
require("express")().get("/", (request, response) => response.send("Hello, world!\n")).listen(8888);
`

// BenchmarkPythonLoader holds the loader to whichever of gunicorn's workers turns out faster.
func BenchmarkPythonLoader(b *testing.B) {
	h, python := newTidyHarness(b), greeters[0]
	compareServers(b, h, []*helloServer{
		startLoader(h, "Python loader with Flask", "flask", python, harness.WithImage(gunicornImage)),
		startLoader(h, "Python loader without Flask", "bare", python, harness.WithImage(barePythonImage)),
	}, []*helloServer{
		startFramework(h, "Flask under gunicorn, sync", "sync", gunicornImage, "python3", "-c", gunicornProgram, "1"),
		startFramework(h, "Flask under gunicorn, 4 threads", "gthread", gunicornImage, "python3", "-c", gunicornProgram, "4"),
	})
}

func BenchmarkNodeLoader(b *testing.B) {
	h, node := newTidyHarness(b), greeters[1]
	compareServers(b, h,
		[]*helloServer{startLoader(h, "Node loader", "node", node, harness.WithImage(expressImage))},
		[]*helloServer{startFramework(h, "Express", "express", expressImage, "node", "-e", expressProgram)})
}

// A helloServer is a pod that answers with the greeting, and what wrk saw of it in each round.
type helloServer struct {
	title      string
	endpoint   harness.Endpoint
	token      string
	rates, p99 figures.Samples
}

// compareServers loads each server's pod directly, in turns. All get the same headers.
func compareServers(b *testing.B, h *harness.Harness, loaders, frameworks []*helloServer) {
	for _, framework := range frameworks {
		framework.token = loaders[0].token
	}
	for round := range 1 + loaderRounds {
		for _, servers := range [][]*helloServer{loaders, frameworks} {
			for _, s := range servers {
				request := harness.Request{Path: "/", Header: http.Header{rpc.HeaderToken: {s.token}}}
				h.Eventually(s.title+" answers", func() error { return greet(b.Context(), s.endpoint, request) })
				seen := runWrk(b, s.endpoint.URL("/"), loaderConnections, 2*time.Second, routerHeaders(s.token)...)
				if round > 0 { // The first is for the compilers.
					s.rates, s.p99 = append(s.rates, seen.perSecond()), append(s.p99, seen.P99)
				}
			}
		}
	}
	// The reference is the best round of all. gunicorn's sync worker takes a connection for
	// each call, and slows down in later rounds.
	best := frameworks[0]
	for _, framework := range frameworks {
		b.Logf("%s: %.0f requests/s", framework.title, framework.rates)
		if framework.rates.Percentile(100) > best.rates.Percentile(100) {
			best = framework
		}
	}
	for _, loader := range loaders {
		record(b, figures.Figure{
			Measure: loader.title + ", hello world", Unit: "requests/s", Samples: loaderRounds,
			Value: loader.rates.Median(), Against: best.title, Reference: best.rates.Percentile(100), AtLeast: 1,
		})
		record(b, figures.Figure{
			Measure: loader.title + ", hello world, p99", Unit: "ms", Samples: loaderRounds,
			Value: loader.p99.Median(), Against: best.title, Reference: best.p99.Percentile(0),
		})
	}
}

// routerHeaders returns the options with which wrk sends what a router adds to a call.
func routerHeaders(token string) (options []string) {
	const uid = "5f0c7a52-3d0e-4c57-9a3b-6f1d2e8b7c41"
	for _, header := range []string{
		rpc.HeaderToken + ": " + token, api.HeaderRequestID + ": " + uid, "X-Fission-Function-Uid: " + uid,
		"X-Fission-Function-Name: hello", "X-Fission-Function-Namespace: default", "X-Fission-Function-Resourceversion: 1234",
		"X-Fission-Full-Url: /hello", "X-Forwarded-Host: example.test", "Forwarded: host=example.test;",
		"X-Forwarded-For: 192.0.2.1", "X-Real-Ip: 192.0.2.1",
	} {
		options = append(options, "--header="+header)
	}
	return options
}

func startLoader(h *harness.Harness, title, name string, g greeter, changes ...func(*appsv1.Deployment)) *helloServer {
	h.Pool(name, g.runtime, 1, changes...)
	h.Function(name, name, harness.Files{g.file: g.source}, func(f *v1alpha1.Function) {
		// wrk leaves calls behind when it hangs up, so there is room for twice as many.
		f.Spec.Scaling = v1alpha1.Scaling{Concurrency: new(int32(2 * loaderConnections)), MinInstances: 1}
	})
	pod := h.AwaitInstances(name, 1)[0]
	// Only routers are told the token, so it comes from the fetcher's record of the claim.
	recorded, err := os.ReadFile(fmt.Sprintf("/proc/%d/root/var/lib/simmer/claim", h.PID(pod, api.FetcherName)))
	h.Must(err)
	var claim rpc.Claim
	h.Must(proto.Unmarshal(recorded, &claim))
	return &helloServer{title: title, endpoint: harness.At(pod, runtimePort), token: claim.GetToken()}
}

// startFramework runs a pod on a pool's terms, with nothing of Simmer's in it.
func startFramework(h *harness.Harness, title, name, image string, command ...string) *helloServer {
	deployment := h.Pool(name, harness.Fission, 1, func(d *appsv1.Deployment) {
		delete(d.Spec.Template.Labels, api.LabelEnvironment)
		container := &d.Spec.Template.Spec.Containers[0]
		container.Image, container.Command = image, command
	})
	pod := h.Pods(deployment.Spec.Selector.MatchLabels)[0]
	return &helloServer{title: title, endpoint: harness.At(pod, runtimePort)}
}
