//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func newTrigger(h *harness.Harness, name string, spec v1alpha1.TriggerSpec) *v1alpha1.Trigger {
	return &v1alpha1.Trigger{ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: name}, Spec: spec}
}

func TestFunctionThatHangsInItsAnswerDoesNotStopItsSchedule(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	calls := newInbox(h, func(string) string { return "" })
	h.Pool("python", harness.Python, 1)
	h.Function("hangs", "python", harness.Files{"main.py": fmt.Sprintf(`import threading, urllib.request

def main(context):
    urllib.request.urlopen(%q, context.headers["Ce-Id"].encode()).close()
    def chunks():
        yield "first"
        threading.Event().wait()
    return chunks()
`, calls.URL)}, func(f *v1alpha1.Function) { f.Spec.Timeout = &metav1.Duration{Duration: 3 * time.Second} })
	trigger := newTrigger(h, "ticks", v1alpha1.TriggerSpec{
		Function: "hangs", Schedule: &v1alpha1.ScheduleTrigger{Cron: "@every 5s"}, Retry: &v1alpha1.Retry{MaxAttempts: 1},
	})
	h.Create(trigger)

	awaitTriggerStatus(h, trigger, "a failed attempt", func(s v1alpha1.TriggerStatus) bool {
		return s.LastError != nil && strings.Contains(s.LastError.Message, "gave up after attempt 1: the answer broke off")
	})
	h.Eventually("three ticks have reached the function", func() error {
		if got := calls.with(""); len(got) < 3 || got[0] == got[1] || got[1] == got[2] {
			return fmt.Errorf("it got %q", got)
		}
		return nil
	})
	h.Must(h.Refresh(trigger))
	if got := trigger.Status.LastDelivery; got != nil {
		t.Errorf("half an answer counts as the delivery %+v", got)
	}
}

func TestWatchKeepsItsChangesWhileTheFunctionHasNoPod(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	pool := h.Pool("python", harness.Python, 1)
	inbox := h.Inbox("inbox", "python")
	h.Update(pool, func() { pool.Spec.Replicas = new(int32(0)) })
	h.AwaitReason(getFunction(h, "inbox"), api.ReasonPoolEmpty)
	spec := watchingConfigMaps(h, "set")
	spec.Retry = &v1alpha1.Retry{MaxAttempts: 1}
	trigger := inbox.Trigger("watch", api.ReasonReady, spec)

	watchedConfigMap(h, "set", "a")
	awaitTriggerStatus(h, trigger, "a failed attempt", func(s v1alpha1.TriggerStatus) bool {
		return s.LastError != nil && s.LastError.Reason == string(api.ReasonPoolEmpty)
	})
	h.Update(pool, func() { pool.Spec.Replicas = new(int32(1)) })
	awaitChanges(h, inbox, trigger, "ADDED ConfigMap a 0")
}

// workQueue starts a server with the work queue ORDERS, and returns how many messages that holds.
func workQueue(h *harness.Harness, bodies ...string) (serverURL string, stored func() uint64) {
	server := h.NATS()
	js := server.JetStream()
	orders, err := js.CreateStream(h.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}, Retention: jetstream.WorkQueuePolicy})
	h.Must(err)
	for _, body := range bodies {
		_, err := js.Publish(h.Context(), "orders", []byte(body))
		h.Must(err)
	}
	return server.URL, func() uint64 {
		info, err := orders.Info(h.Context())
		h.Must(err)
		return info.State.Msgs
	}
}

func TestWorkQueueLosesNoMessage(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	var mended atomic.Bool
	var askedToWait, waited atomic.Int64
	calls := newInbox(h, func(post string) string {
		switch {
		case post == "busy 1":
			askedToWait.Store(time.Now().UnixNano())
			return "429"
		case post == "busy 2":
			waited.Store(time.Now().UnixNano() - askedToWait.Load())
		case post == "slow 1":
			return "408"
		case post == "slow 2":
			return "425"
		case post == "bad 1" && !mended.Load():
			return "422"
		}
		return "200"
	})
	h.Pool("python", harness.Python, 1)
	h.Function("work", "python", harness.Files{"main.py": fmt.Sprintf(`import urllib.request

def main(context):
    post = context.body + b" " + context.headers["X-Simmer-Attempt"].encode()
    return "", int(urllib.request.urlopen(%q, post).read()), {"Retry-After": "3"}
`, calls.URL)})
	serverURL, stored := workQueue(h, "bad", "busy", "slow", "good")
	trigger := newTrigger(h, "orders", v1alpha1.TriggerSpec{
		Function: "work", NATS: &v1alpha1.NATSTrigger{URL: brokerService(h, serverURL), Stream: "ORDERS", Parallelism: 1},
	})
	h.Create(trigger)

	calls.await(h, "good")
	awaitTriggerStatus(h, trigger, "a kept message", func(s v1alpha1.TriggerStatus) bool { return s.KeptMessages == 1 && stored() == 1 })
	if got := strings.Join(calls.with(""), ", "); got != "bad 1, busy 1, busy 2, slow 1, slow 2, slow 3, good 1" || time.Duration(waited.Load()) < 3*time.Second {
		t.Errorf("got the calls %s, with %s before the retry", got, time.Duration(waited.Load()))
	}
	mustHold(t, h.Kubectl("events", "--for=triggers.simmer.dev/orders"), string(api.ReasonMessageKept))

	mended.Store(true)
	editTrigger(h, trigger, api.ReasonSuspended, func() { trigger.Spec.Suspend = true })
	editTrigger(h, trigger, api.ReasonReady, func() { trigger.Spec.Suspend = false })
	awaitTriggerStatus(h, trigger, "no kept message", func(s v1alpha1.TriggerStatus) bool { return s.KeptMessages == 0 && stored() == 0 })
}

func TestTriggerCannotTakeAnotherNamespacesMessages(t *testing.T) {
	t.Parallel()
	owner, h := harness.New(t), harness.New(t)
	serverURL, stored := workQueue(owner, "private")
	brokerService(owner, serverURL)
	h.Pool("python", harness.Python, 1)
	inbox := h.Inbox("inbox", "python")
	spec := func(url string) v1alpha1.TriggerSpec {
		return v1alpha1.TriggerSpec{NATS: &v1alpha1.NATSTrigger{URL: url, Stream: "ORDERS"}}
	}

	for _, url := range []string{serverURL, "nats://queue." + owner.Namespace + ".svc:4222"} {
		err := h.Client.Create(h.Context(), inbox.NewTrigger("plain", spec(url)), client.DryRunAll)
		mustHold(t, fmt.Sprint(err), "connections.hosts")
	}
	// Only DNS tells where these lead. The second is a Service of this namespace that has no selector.
	service, slice := harness.NewServiceFor(serverURL, "pointed", 4222)
	h.Create(service)
	h.Create(slice)
	theirs := "queue." + owner.Namespace + ":4222"
	trigger := inbox.Trigger("theirs", api.ReasonForbidden, spec("nats://"+theirs))
	inbox.Trigger("pointed", api.ReasonForbidden, spec("nats://pointed:4222"))
	mustHold(t, h.AwaitReason(trigger, api.ReasonForbidden).Message, "connections.hosts")
	if got := stored(); got != 1 {
		t.Fatalf("the owner's stream holds %d messages, want 1", got)
	}

	createPolicy(t, h, fmt.Sprintf("connections: {hosts: [%q]}", theirs))
	if got := inbox.Await(trigger, 1)[0].Body; got != "private" {
		t.Errorf("with a Policy, the function got %q", got)
	}
}
