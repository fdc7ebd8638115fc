package command

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// serveLog has the cluster hold one pod with this log, or none if it is empty.
func (f *fixture) serveLog(log string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.HasSuffix(r.URL.Path, "/pods") && log == "":
			fmt.Fprint(w, `{"items": []}`)
		case strings.HasSuffix(r.URL.Path, "/pods"):
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "pod-1", "uid": "1"}}]}`)
		case strings.HasSuffix(r.URL.Path, "/log"):
			fmt.Fprint(w, log)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	f.Cleanup(server.Close)
	f.useServer(server.URL)
}

func TestLogsPrintsLinesAsAsked(t *testing.T) {
	fn := newFunction("hello")
	fn.Status.Instances = 1
	f := newFixture(t, fn)
	f.serveLog("2026-01-31T09:00:00.5Z [7] one\n2026-01-31T09:00:02Z two\n")

	f.run(0, "logs hello").prints("pod-1 [7] one", "pod-1 two")
	f.run(0, "fn logs hello --prefix=false --timestamps --request-id 7").prints("2026-01-31T09:00:00.500000000Z [7] one")
	f.run(0, "logs hello --since-time 2026-01-31T10:00:01+01:00").prints("pod-1 two")
	f.run(0, "logs hello --request-id 8").prints().says("No instance of hello has a line of request 8")
}

func TestLogsSaysWhyThereAreNone(t *testing.T) {
	f := newFixture(t, newFunction("hello"))
	f.serveLog("")
	f.run(0, "logs hello").prints().says("has no instances", "simmer logs hello -f")
	f.run(exitUsage, "logs hello --tail -2").says("--tail")
	f.run(exitUsage, "logs hello --since -1s").says("--since")
	f.run(exitUsage, "logs hello --since-time yesterday").says("must be of the form")
	f.run(exitUsage, "logs hello --since 1s --since-time 2026-01-31T09:00:00Z").says("only one of")
}
