//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

const talker = `
import json, os

def main(context):
    print("says", context.query["word"])
    print(json.dumps({"word": context.query["word"]}))
    if context.query["word"] == "farewell":
        os._exit(3)
    return os.environ["HOSTNAME"]
`

const stillborn = `
import os
print("connecting with", os.environ["PASSWORD"])
import nothing_of_the_kind
`

// A viewer has only Kubernetes' view role, in one namespace.
type viewer struct {
	*harness.Harness
	t *testing.T
}

func (v viewer) args(args ...string) []string {
	return slices.Concat([]string{"--as", v.Namespace + "-viewer"}, args)
}

// sees waits until a command prints each phrase, and returns all that it printed.
func (v viewer) sees(line string, phrases ...string) (printed string) {
	v.t.Helper()
	v.Eventually("simmer "+line+" prints what it should", func() error {
		output, err := v.Try("simmer", v.args(strings.Fields(line)...)...)
		printed = output.Stdout
		if err != nil {
			return err
		}
		return holdsAll(printed, phrases)
	})
	return printed
}

// follows runs a command until the test ends. Its result is like sees.
func (v viewer) follows(line string) func(phrases ...string) string {
	command := v.Start(v.args(strings.Fields(line)...)...)
	return func(phrases ...string) (printed string) {
		v.t.Helper()
		v.Eventually("simmer "+line+" prints what it should", func() error {
			printed = command.Output()
			return holdsAll(printed, phrases)
		})
		return printed
	}
}

// holdsAll ignores the width of columns.
func holdsAll(text string, phrases []string) error {
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			return fmt.Errorf("%q is not in\n%s", phrase, text)
		}
	}
	return nil
}

func (v viewer) awaitGone(function string) {
	v.t.Helper()
	v.Eventually("the pods of "+function+" are gone", func() error {
		var fn v1alpha1.Function
		fn.Namespace, fn.Name = v.Namespace, function
		v.Must(v.Refresh(&fn))
		if fn.Status.LastFailure == nil {
			return errors.New("no failure is recorded")
		}
		for _, pod := range v.Pods(nil) {
			if pod.Name == fn.Status.LastFailure.Pod {
				return fmt.Errorf("%s is still there", pod.Name)
			}
		}
		return nil
	})
}

func TestAViewerSeesWhatFunctionsDo(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	v := viewer{h, t}
	h.Kubectl("create", "rolebinding", "view", "--clusterrole", "view", "--user", h.Namespace+"-viewer")
	h.Pool("python", harness.Python, 3)
	h.Function("talker", "python", harness.Files{"main.py": talker})
	h.Route("talker")
	say := func(id, word string) harness.Response {
		return h.Call(harness.Request{Path: h.Path("talker") + "?word=" + word, Header: http.Header{"X-Request-Id": {id}}})
	}

	v.sees("top", "python 3/3 0 1", "talker python Ready 0/32 - -")
	logs, top := v.follows("logs talker -f"), v.follows("top -w --interval 200ms")
	logs("Waiting for one")

	first := say("call-1", "hello").Body
	say("call-2", "again")
	logs(first+" [call-1] says hello", first+" [call-2] says again")
	top("talker python Ready 1/32")
	if got, want := v.sees("logs talker --request-id call-1 --prefix=false"),
		"[call-1] says hello\n"+`{"requestId":"call-1","word": "hello"}`+"\n"; got != want {
		t.Errorf("the lines of one call are %q, want %q", got, want)
	}
	// A collector that knows only the pod's first labels has the line that names the function.
	h.Must(holdsAll(h.Kubectl("logs", "--selector", api.LabelFunction+"=talker"), []string{h.Namespace + "/talker", "says hello"}))
	v.sees("function describe talker", "Status: Ready", "1 serving", h.Path("talker")+" talker - Ready", "in pod "+first+" wait", "Last failure: none")

	var snapshot struct {
		Functions []struct{ LastColdStart v1alpha1.ColdStart }
	}
	h.Must(json.Unmarshal([]byte(v.sees("top -o json")), &snapshot))
	if start := snapshot.Functions[0].LastColdStart; start.Pod != first || start.Load.Duration <= 0 {
		t.Errorf("the last cold start is %+v, want a load in %s", start, first)
	}

	// A crash, and a failed load of another function.
	say("call-3", "farewell")
	h.Kubectl("create", "secret", "generic", "database", "--from-literal", "PASSWORD=correct-horse-battery")
	h.Create(h.NewFunction("stillborn", "python", harness.Files{"main.py": stillborn}, func(fn *v1alpha1.Function) {
		fn.Spec.Scaling.MinInstances = 1
		fn.Spec.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "database"}}}}
	}))
	v.awaitGone("talker")
	v.sees("logs talker --request-id call-3", first+" [call-3] says farewell", "failed with RuntimeExited")
	second := say("call-4", "anew").Body
	followed := logs(second+" [call-4] says anew", "failed with RuntimeExited")
	for _, word := range []string{"hello", "again", "farewell", "anew"} {
		if count := strings.Count(followed, "says "+word); count != 1 {
			t.Errorf("%q was followed %d times:\n%s", word, count, followed)
		}
	}

	v.awaitGone("stillborn")
	kept := v.sees("logs stillborn", "connecting with", "No module named 'nothing_of_the_kind'", "failed with ModuleNotFound")
	kept += v.sees("function describe stillborn", "Not ready (ModuleNotFound)", "| connecting with", "What to do: List the module")
	if strings.Contains(kept, "correct-horse") {
		t.Errorf("the status has kept a secret:\n%s", kept)
	}
}
