//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"simmer.dev/simmer/test/internal/harness"
	"simmer.dev/simmer/test/internal/nodeapps"
)

// oneOfEachNodeShape leaves the other projects to the soak.
var oneOfEachNodeShape = []nodeapps.Project{nodeapps.Express, nodeapps.ExpressGenerator, nodeapps.Hono, nodeapps.NPMStart}

func TestNodeProjectsRunUnchanged(t *testing.T) { testNodeProjects(t, oneOfEachNodeShape) }

func testNodeProjects(t *testing.T, projects []nodeapps.Project) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("node", harness.Node, 1)
	for _, project := range projects {
		t.Run(project.Name, func(t *testing.T) {
			h, dir := h.For(t), project.Dir(t)
			prefix := h.Path(project.Name)
			local, _ := h.RunLocally(dir, nil, "--prefix", prefix)
			h.Simmer("function", "create", project.Name, "--env", "node", "--code", dir, "--prefix", prefix)
			for _, at := range []harness.Endpoint{local, h.Service()} {
				checkNodeProject(t, project, at, prefix)
			}
			if got := h.Simmer("function", "describe", project.Name); !strings.Contains(got, "with the interface "+project.Interface) {
				t.Errorf("describe does not name the interface %s:\n%s", project.Interface, got)
			}
			if project == nodeapps.Express { // It routes /kept itself.
				h.Simmer("route", "create", "kept", "--function", project.Name, "--host", h.Host(), "--prefix", "/kept", "--keep-prefix")
				if got := h.Call(harness.Request{Host: h.Host(), Path: "/kept/docs"}); got.Header.Get("Location") != "/kept/docs/" {
					t.Errorf("with keepPrefix, got %s with %v", got, got.Header)
				}
			}
		})
	}
}

func checkNodeProject(t *testing.T, project nodeapps.Project, at harness.Endpoint, prefix string) {
	t.Helper()
	got, err := at.Do(t.Context(), harness.Request{Path: prefix + "/"})
	if err != nil || got.Status != http.StatusOK || !strings.Contains(got.Body, project.Greeting) {
		t.Errorf("%s answered %s, %v; want %q", at, got, err, project.Greeting)
	}
	if project.Redirect != "" {
		got, err := at.Do(t.Context(), harness.Request{Path: prefix + project.Redirect})
		if location := got.Header.Get("Location"); err != nil || location != prefix+project.Location {
			t.Errorf("%s redirects to %q, %v; want %q", at, location, err, prefix+project.Location)
		}
	}
	if project == nodeapps.SocketIO {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		ws, _, err := websocket.Dial(ctx, at.URL(prefix+"/socket.io/?EIO=4&transport=websocket"), &websocket.DialOptions{HTTPClient: harness.HTTP})
		if err != nil {
			t.Fatal(err)
		}
		defer ws.CloseNow() //nolint:errcheck // The test is over.
		// Socket.IO's packets: open, connect, and an event.
		for _, step := range [][2]string{{`0{"sid"`, "40"}, {`40{"sid"`, `42["say","hello"]`}, {`42["said","hello"]`, "41"}} {
			if _, packet, err := ws.Read(ctx); err != nil || !strings.HasPrefix(string(packet), step[0]) {
				t.Fatalf("%s sent %q, %v; want %s", at, packet, err, step[0])
			}
			if err := ws.Write(ctx, websocket.MessageText, []byte(step[1])); err != nil {
				t.Fatal(err)
			}
		}
	}
}
