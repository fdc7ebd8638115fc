package command

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
)

func newTopFixture(t *testing.T) *fixture {
	far := newFunction("far")
	far.Namespace = "other"
	return newFixture(t, newFunction("asleep"), busyFunction("busy", 2), far, instanceOf("busy", "pod-1"), instanceOf("busy", "pod-2"))
}

func TestTopPrintsOnceOffATerminal(t *testing.T) {
	f := newTopFixture(t)
	f.run(0, "top").prints(
		"ENVIRONMENT SPARE CLAIMED FUNCTIONS", "python 0/0 2 2", "",
		"FUNCTION ENVIRONMENT REASON INSTANCES COLD-START FAILED", "busy python Ready 2/32 100.0ms 12h", "asleep python - 0/0 - -")
	f.run(0, "top -A -o wide").prints(
		"NAMESPACE ENVIRONMENT SPARE CLAIMED FUNCTIONS", "team python 0/0 2 2", "",
		"NAMESPACE FUNCTION ENVIRONMENT REASON INSTANCES COLD-START FAILED FAILURE REVISION LOADED WAIT CLAIM FETCH LOAD",
		"team busy python Ready 2/32 100.0ms 12h RuntimeExited r1 10h 70.0ms 1.0ms 4.0ms 25.0ms",
		"other far python - 0/0 - - - - - - - - -", "team asleep python - 0/0 - - - - - - - - -")
	f.run(0, "top -n empty").prints().says("No environments", "No functions")
	f.run(exitUsage, "top --interval 0s").says("--interval")
	if got := f.run(0, "top -o yaml").stdout; !strings.Contains(got, "\npools:\n- claimed: 2\n") {
		t.Errorf("the YAML is\n%s", got)
	}
}

func TestTopShowsFunctionsToOneWhoMayNotListPods(t *testing.T) {
	f := newTopFixture(t)
	f.listing(failingOnPods(errPodsForbidden))
	if got := f.run(0, "top").says("Pools are not shown", "no right").stdout; !strings.HasPrefix(got, "FUNCTION") {
		t.Errorf("it prints\n%s", got)
	}
	if got := f.run(0, "top -o json").stdout; !strings.Contains(got, `"pools": null`) {
		t.Errorf("the JSON is\n%s", got)
	}
}

func TestTopFollowsChangesAndOutlastsAnOutage(t *testing.T) {
	f := newTopFixture(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	looks := 0
	f.listing(func(list client.ObjectList) error {
		if _, ok := list.(*v1alpha1.FunctionList); !ok {
			return nil
		}
		looks++
		switch looks {
		case 2:
			return errors.New("connection refused")
		case 3:
			return f.store.Delete(ctx, newFunction("asleep"))
		case 4:
			interrupt()
		}
		return nil
	})
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	a := newApp(streams)
	a.newClient = f.newClient
	code := a.run(ctx, strings.Fields("top -w -o json --interval 100ms"))

	var counts []int
	for line := range strings.Lines(stdout.String()) {
		var s struct{ Functions []any }
		f.must(json.Unmarshal([]byte(line), &s))
		counts = append(counts, len(s.Functions))
	}
	if code != 0 || !cmp.Equal(counts, []int{2, 1}) || !strings.Contains(stderr.String(), "connection refused") {
		t.Errorf("exit code %d, with %v functions, and %q; want 0, 2 and then 1, and a warning", code, counts, stderr)
	}
}
