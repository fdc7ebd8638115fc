//go:build e2e && soak

package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// Each method here has the last release store something, and returns the check that the working tree still has it.

func (u *upgrade) storeGrownPool() storedCheck {
	u.createPool("elastic", harness.Exec, "--replicas=1", "--max-replicas=2")
	u.createFunction("crowd", "elastic", "--min-instances=3", "--code", u.folder(harness.Files{"main.sh": "echo here"}))
	u.h.AwaitInstances("crowd", 3)
	awaitReplicas := func(h *harness.Harness, count int) {
		h.Kubectl("wait", "deployment/elastic", fmt.Sprint("--for=jsonpath={.spec.replicas}=", count))
	}
	awaitReplicas(u.h, 2)
	// Only the record of its growth says what size the pool goes back to.
	return func(_ *testing.T, h *harness.Harness) { awaitReplicas(h, 1) }
}

func (u *upgrade) storeInlineCode() storedCheck {
	u.h.Kubectl("create", "secret", "generic", "owner", "--from-literal=OWNER=Zoë")
	return u.storeRevisions("inline", " for Zoë", func(version string) harness.Files {
		return harness.Files{"main.py": fmt.Sprintf("import os\ndef main(): return %q + os.environ['OWNER']\n", version+" for ")}
	}, "--env-from-secret=owner")
}

func (u *upgrade) storeUploads() storedCheck {
	check := u.storeRevisions("uploaded", "", func(version string) harness.Files {
		return tooLargeToInline(harness.Files{"main.py": pythonSaying(version)})
	})
	if getFunction(u.h, "uploaded").Spec.Source.Upload == nil {
		u.t.Fatal("the code was not uploaded")
	}
	return check
}

// storeRevisions deploys two versions of a function, each of which answers with its version and the suffix.
func (u *upgrade) storeRevisions(name, suffix string, code func(version string) harness.Files, flags ...string) storedCheck {
	folder := func(version string) string {
		files := code(version)
		// The last release ignores it, and today's build would fail on it.
		files["pyproject.toml"] = "[project]\ndependencies = ['in-no-index']\n"
		return u.folder(files)
	}
	u.createFunction(name, "python", append(flags, "--code", folder("v1"))...)
	mustAnswer(u.t, u.h, name, "v1"+suffix)
	u.simmer("function", "update", name, "--code", folder("v2"))
	mustAnswer(u.t, u.h, name, "v2"+suffix)
	return func(t *testing.T, h *harness.Harness) {
		mustAnswer(t, h, name, "v2"+suffix)
		h.Simmer("function", "rollback", name)
		mustAnswer(t, h, name, "v1"+suffix)
	}
}

func (u *upgrade) storeBuild() storedCheck {
	// No other build would give the same answer.
	u.createFunction("built", "python", "--build-command=python3 build.py", "--code", u.folder(harness.Files{"answer.txt": "built ", "build.py": `
import os, pathlib, uuid
answer = pathlib.Path("answer.txt").read_text() + uuid.uuid4().hex
result = pathlib.Path(os.environ["DEPLOY_PKG"])
result.mkdir()
(result / "main.py").write_text(f"def main(): return {answer!r}")
`}))
	answer := u.h.Get(u.h.Path("built"))
	mustHold(u.t, answer, "built ")
	return func(t *testing.T, h *harness.Harness) { mustAnswer(t, h, "built", answer) }
}

func (u *upgrade) storeFetchedSource() storedCheck {
	var downloads atomic.Int64
	url := u.h.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, pythonSaying(fmt.Sprint("download ", downloads.Add(1)))) // A short one does not load.
	}))
	u.createFunction("fetched", "python", "--url", url+"/main.py")
	mustAnswer(u.t, u.h, "fetched", "download 1")
	return func(t *testing.T, h *harness.Harness) {
		mustAnswer(t, h, "fetched", "download 1")
		if count := downloads.Load(); count != 1 {
			t.Errorf("the source was downloaded %d times, want once", count)
		}
	}
}

func (u *upgrade) storeUncalledFunction() storedCheck {
	u.createFunction("uncalled", "python", "--code", u.folder(harness.Files{"main.py": pythonSaying("at last")}))
	return func(t *testing.T, h *harness.Harness) {
		h.AwaitReason(getFunction(h, "uncalled"), api.ReasonReady)
		mustAnswer(t, h, "uncalled", "at last")
		// Not everyone gets the new CLI on the day of the upgrade.
		released := installedCLI{h, t, lastReleaseDir}
		mustHold(t, released.run("--namespace", h.Namespace, "function", "invoke", "uncalled", "--direct"), "at last")

		// The route came from --route, and so goes with its function.
		h.Simmer("function", "delete", "uncalled")
		h.Kubectl("wait", "routes.simmer.dev/uncalled", "--for=delete")
	}
}

// A spare pod keeps the last release's fetcher and loader until it is claimed.
func (u *upgrade) storeSparePod() storedCheck {
	u.createPool("quiet", harness.Python, "--replicas=1")
	u.createFunction("whereabouts", "quiet", "--code", u.folder(tooLargeToInline(harness.Files{
		"main.py": "import socket\ndef main(): return socket.gethostname()",
	})))
	used := u.h.Get(u.h.Path("whereabouts"))
	var spare string
	u.h.Eventually("the pool has a new spare pod", func() error {
		spares := u.h.Spares("quiet")
		if len(spares) != 1 || spares[0].Name == used {
			return fmt.Errorf("it has %d, besides or with %s", len(spares), used)
		}
		spare = spares[0].Name
		return nil
	})
	return func(t *testing.T, h *harness.Harness) { mustAnswer(t, h, "whereabouts", spare) }
}

func (u *upgrade) storePolicy() storedCheck {
	policy := createPolicy(u.t, u.h, "limits: {maxInstances: 32}")
	awaitViolations(u.h, policy)
	return func(_ *testing.T, h *harness.Harness) {
		awaitRefusal(h, h.NewFunction("greedy", "python", harness.Files{"main.py": ""}, instances(0, 33)), policy.Name)
	}
}

func (u *upgrade) storeFissionPool() storedCheck {
	u.createPool("fission", harness.Fission, "--replicas=1")
	code := u.folder(text("as in Fission")) + "/answer.txt"
	u.createFunction("fission-warm", "fission", "--code", code, "--min-instances=1")
	u.createFunction("fission-cold", "fission", "--code", code)
	mustAnswer(u.t, u.h, "fission-cold", "as in Fission")
	router := u.h.Service()
	stop := u.repeat(func(int) error {
		if got, err := router.Do(u.h.Context(), harness.Request{Path: u.h.Path("fission-warm")}); err != nil || got.Body != "as in Fission" {
			return fmt.Errorf("a call got %s: %w", got, err)
		}
		return nil
	})
	return func(t *testing.T, h *harness.Harness) {
		mustAnswer(t, h, "fission-cold", "as in Fission")
		_, err := stop()
		h.Must(err)
	}
}

func (u *upgrade) storeTriggers() storedCheck {
	h := u.h
	inbox := h.Inbox("inbox", "python")

	// If its position were lost, this tick would be taken for a missed one, and fire again.
	daily := inbox.Trigger("daily", api.ReasonReady, v1alpha1.TriggerSpec{
		Schedule: &v1alpha1.ScheduleTrigger{Cron: time.Now().UTC().Add(5 * time.Second).Format("5 4 15 * * *")},
	})
	// With one attempt, any repeat is the schedule's own.
	ticks := inbox.Trigger("ticks", api.ReasonReady, v1alpha1.TriggerSpec{
		Schedule: &v1alpha1.ScheduleTrigger{Cron: "* * * * * *"}, Retry: &v1alpha1.Retry{MaxAttempts: 1},
	})

	watch := inbox.Trigger("watch", api.ReasonReady, watchingConfigMaps(h, "watched"))
	watchedConfigMap(h, "watched", "seen")
	awaitChanges(h, inbox, watch, "ADDED ConfigMap seen 0")
	editTrigger(h, watch, api.ReasonSuspended, func() { watch.Spec.Suspend = true })
	watchedConfigMap(h, "watched", "unseen")

	const early = 20
	server := h.NATS()
	js := server.JetStream()
	spec, results := orderStreams(h, js, server.URL)
	u.ordersURL = server.URL
	orders := inbox.Trigger("orders", api.ReasonReady, spec)
	publishOrders(h, js, 0, early)
	awaitResults(h, results, early, 0)
	stop := u.repeat(func(i int) error {
		_, err := js.Publish(h.Context(), spec.NATS.Subject, []byte(strconv.Itoa(early+i)))
		return err
	})
	inbox.Await(daily, 1)

	return func(t *testing.T, h *harness.Harness) {
		inbox := inbox.With(h)
		editTrigger(h, watch, api.ReasonReady, func() { watch.Spec.Suspend = false })
		awaitChanges(h, inbox, watch, "ADDED ConfigMap seen 0", "ADDED ConfigMap unseen 0")

		late, err := stop()
		h.Must(err)
		_, dead := awaitResults(h, results, early+late, 0)
		calls := inbox.From(orders)
		if missing := missingOrders(calls, early+late); len(missing) > 0 || dead > 0 {
			t.Errorf("the function lacks the orders %v, and there are %d dead letters", missing, dead)
		}
		if unrepeated := missingOrders(calls[early:], early); len(unrepeated) != early {
			t.Errorf("of the first %d orders, all but %v came again", early, unrepeated)
		}

		fired := map[string]bool{}
		for _, call := range inbox.Await(ticks, len(inbox.From(ticks))+2) {
			tick := call.Header["ce-time"]
			if fired[tick] {
				t.Errorf("the tick at %s fired twice", tick)
			}
			fired[tick] = true
		}
		if count := len(inbox.From(daily)); count != 1 {
			t.Errorf("the daily tick fired %d times, want once", count)
		}
	}
}

func (u *upgrade) storeAsyncCalls() storedCheck {
	h := u.h
	// The function posts each call's ID and body, and answers with the status that it gets back.
	var succeeded sync.Map
	calls := newInbox(h, func(post string) string {
		switch id, body, _ := strings.Cut(post, " "); {
		case body == "waits" && !u.done.Load():
			return "503"
		case body == "dies" && !u.done.Load():
			return "422"
		default:
			succeeded.Store(id, body)
			return "200"
		}
	})
	u.createFunction("work", "python", "--code", u.folder(harness.Files{"main.py": fmt.Sprintf(`import urllib.request

def main(context):
    post = context.headers["Ce-Id"].encode() + b" " + context.body
    return "", int(urllib.request.urlopen(%q, post).read())
`, calls.URL)}))
	const key = "sesame-sesame-sesame"
	h.Kubectl("create", "secret", "generic", "keys", "--from-literal=shop="+key)
	u.simmer("route", "create", "guarded", "--function=work", "--path", h.Path("guarded"), "--api-key-secret=keys")

	router := h.Service()
	var accepted sync.Map
	send := func(route, body string) error {
		got, err := router.Do(h.Context(), harness.Request{
			Method: http.MethodPost, Path: h.Path(route), Body: body, Header: http.Header{"Prefer": {"respond-async"}, "X-Api-Key": {key}},
		})
		if err != nil || got.Status != http.StatusAccepted {
			return fmt.Errorf("the async call %q got %s: %w", body, got, err)
		}
		accepted.Store(got.Header.Get(api.HeaderAsyncID), body)
		return nil
	}
	h.Must(send("work", "dies"))
	var letter storedLetter
	h.Eventually("there is a dead letter", func() error { return json.Unmarshal([]byte(runDeadLetters(h, "list")), &letter) })
	for range 10 {
		h.Must(send("work", "waits"))
	}
	calls.await(h, "waits")
	stop := u.repeat(func(i int) error { return send("guarded", strconv.Itoa(i)) })

	return func(t *testing.T, h *harness.Harness) {
		_, err := stop()
		h.Must(err)
		h.Must(send("work", "afterwards"))

		var kept storedLetter
		listed := runDeadLetters(h, "list")
		if err := json.Unmarshal([]byte(listed), &kept); err != nil || kept != letter || kept.Body != "dies" {
			t.Fatalf("the dead letters are %q, want only %+v", listed, letter)
		}
		runDeadLetters(h, "retry", letter.ID)
		h.Eventually("every call that was accepted has succeeded", func() error {
			for id, body := range accepted.Range {
				if got, _ := succeeded.Load(id); got != body {
					return fmt.Errorf("the call %s with the body %q has not", id, body)
				}
			}
			return nil
		})
	}
}

// A storedLetter is what the dead-letters command of either release prints.
type storedLetter struct {
	ID, Function, Body, Reason string
	Attempts, Status           int
}

func runDeadLetters(h *harness.Harness, verb string, ids ...string) string {
	pod := h.Replica(harness.Triggers).Name
	return h.Kubectl(append([]string{"exec", inSystem, pod, "--", "/simmer-server", "dead-letters", verb, h.Namespace}, ids...)...)
}

func mustAnswer(t *testing.T, h *harness.Harness, function, want string) {
	t.Helper()
	if got := h.Get(h.Path(function)); got != want {
		t.Fatalf("%s answers %q, want %q", function, got, want)
	}
}

// tooLargeToInline adds a file that makes the CLI upload the code.
func tooLargeToInline(files harness.Files) harness.Files {
	noise := make([]byte, v1alpha1.MaxInlineSourceBytes+1)
	rand.Read(noise)
	files["noise.txt"] = hex.EncodeToString(noise)
	return files
}
