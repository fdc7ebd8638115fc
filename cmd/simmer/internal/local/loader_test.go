//go:build unix

package local

import (
	"strings"
	"testing"

	"simmer.dev/simmer/api"
)

func TestDebugOpensOneInspectorInAnyNode(t *testing.T) {
	for interpreter, want := range map[string]string{"env node": "node --inspect", "env node --inspect=9300": "node --inspect=9300"} {
		l, err := installLoader(Config{Source: t.TempDir(), Runtime: api.RuntimeNode, Debug: true, Interpreter: strings.Fields(interpreter)}, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(l.Args[1:len(l.Args)-1], " "); got != want {
			t.Errorf("%s is run with %q, want %q", interpreter, got, want)
		}
	}
}
