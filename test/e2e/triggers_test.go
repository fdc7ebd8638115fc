//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestTriggers(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("python", harness.Python, 1)
	inbox := h.Inbox("inbox", "python")
	run := func(name string, test func(*testing.T, *harness.Harness, harness.Inbox)) {
		t.Run(name, func(t *testing.T) {
			h := h.For(t)
			test(t, h, inbox.With(h))
		})
	}
	run("schedule", testScheduleTrigger)
	run("missed ticks", testMissedTicks)
	run("daylight saving", testDaylightSaving)
	run("queued ticks", testQueuedTicks)
	run("watch", testWatchTrigger)
	run("watch rights", testWatchRights)
	run("expired watch", testExpiredWatch)
	run("full watch queue", testFullWatchQueue)
	run("authors", testTriggerAuthors)
	run("nats", testNATSTrigger)
}

// editTrigger patches, since an update would race with the status of a busy trigger.
func editTrigger(h *harness.Harness, trigger *v1alpha1.Trigger, reason api.Reason, change func()) {
	before := trigger.DeepCopy()
	change()
	h.Must(h.Client.Patch(h.Context(), trigger, client.MergeFrom(before)))
	h.AwaitReason(trigger, reason)
}

// rewindTrigger writes what time would have left in the status of a trigger that is not running.
func rewindTrigger(h *harness.Harness, trigger *v1alpha1.Trigger, reason api.Reason, change func(*v1alpha1.TriggerStatus)) {
	before := trigger.DeepCopy()
	change(&trigger.Status)
	h.Must(h.Client.Status().Patch(h.Context(), trigger, client.MergeFrom(before)))
	// This edit makes the leader read the status again.
	editTrigger(h, trigger, reason, func() { trigger.Spec.Path = "/edited" })
}

func awaitTriggerStatus(h *harness.Harness, trigger *v1alpha1.Trigger, what string, holds func(v1alpha1.TriggerStatus) bool) {
	h.Eventually("the trigger "+trigger.Name+" shows "+what, func() error {
		if err := h.Refresh(trigger); err != nil || holds(trigger.Status) {
			return err
		}
		return fmt.Errorf("it shows %+v, and the error %+v", trigger.Status, trigger.Status.LastError)
	})
}

// heldFunction reports a Python expression for each call, and answers none until release is called.
func heldFunction(t *testing.T, h *harness.Harness, name, report string) (calls *inbox, release func()) {
	held, release := context.WithCancel(t.Context())
	calls = newInbox(h, func(string) string {
		<-held.Done()
		return ""
	})
	h.Function(name, "python", harness.Files{"main.py": fmt.Sprintf(`import urllib.request
def main(context):
    return urllib.request.urlopen(%q, (%s).encode()).read()
`, calls.URL, report)})
	return calls, release
}

// brokerService makes a test's server the Service queue of its namespace, and returns the URL for a trigger there.
func brokerService(h *harness.Harness, serverURL string) string {
	service, slice := harness.NewServiceFor(serverURL, "queue", 4222)
	service.Spec.Selector = map[string]string{"app": "queue"} // Only a Service with one is the namespace's own.
	h.Create(service)
	h.Create(slice)
	return "nats://queue:4222"
}

// orderStreams makes the stream ORDERS for a trigger to read, and RESULTS for it to write.
func orderStreams(h *harness.Harness, js jetstream.JetStream, url string) (v1alpha1.TriggerSpec, jetstream.Stream) {
	_, err := js.CreateStream(h.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}})
	h.Must(err)
	results, err := js.CreateStream(h.Context(), jetstream.StreamConfig{Name: "RESULTS", Subjects: []string{"results.>"}})
	h.Must(err)
	return v1alpha1.TriggerSpec{NATS: &v1alpha1.NATSTrigger{
		URL: url, Subject: "orders.new", ResponseSubject: "results.done", DeadLetterSubject: "results.dead",
	}}, results
}

// publishOrders publishes the numbers from first to before end.
func publishOrders(h *harness.Harness, js jetstream.JetStream, first, end int) {
	for i := first; i < end; i++ {
		_, err := js.Publish(h.Context(), "orders.new", []byte(strconv.Itoa(i)))
		h.Must(err)
	}
}

// awaitResults waits until the stream has at least that many responses and dead letters.
func awaitResults(h *harness.Harness, results jetstream.Stream, done, dead int) (gotDone, gotDead int) {
	h.Eventually(fmt.Sprintf("there are %d responses and %d dead letters", done, dead), func() error {
		info, err := results.Info(h.Context(), jetstream.WithSubjectFilter("results.>"))
		if err != nil {
			return err
		}
		gotDone, gotDead = int(info.State.Subjects["results.done"]), int(info.State.Subjects["results.dead"])
		if gotDone < done || gotDead < dead {
			return fmt.Errorf("there are %d and %d", gotDone, gotDead)
		}
		return nil
	})
	return gotDone, gotDead
}

// missingOrders returns the numbers below count that no call had as its body.
func missingOrders(calls []harness.Delivery, count int) (missing []int) {
	seen := map[string]bool{}
	for _, call := range calls {
		seen[call.Body] = true
	}
	for i := range count {
		if !seen[strconv.Itoa(i)] {
			missing = append(missing, i)
		}
	}
	return missing
}

func testNATSTrigger(t *testing.T, h *harness.Harness, inbox harness.Inbox) {
	server := h.NATS("--user", "shop", "--pass", "open-sesame")
	js := server.JetStream(nats.UserInfo("shop", "open-sesame"))
	spec, results := orderStreams(h, js, brokerService(h, server.URL))
	spec.NATS.SecretName, spec.NATS.Parallelism = "nats", 1
	spec.Retry = &v1alpha1.Retry{MaxAttempts: 3, Backoff: &metav1.Duration{Duration: 100 * time.Millisecond}}
	for _, body := range []string{"status 400", "status 500"} {
		_, err := js.PublishMsg(h.Context(), &nats.Msg{Subject: "orders.new", Data: []byte(body), Header: nats.Header{
			"Shop": {"north"}, "X-Simmer-Caller": {"made-up"}, "X_Simmer_Caller": {"made-up"},
		}})
		h.Must(err)
	}
	publishOrders(h, js, 0, 50)

	trigger := inbox.Trigger("orders", api.ReasonSecretNotFound, spec)
	h.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "nats"}, StringData: map[string]string{"username": "shop", "password": "open-sesame"}})
	h.AwaitReason(trigger, api.ReasonReady)
	if done, dead := awaitResults(h, results, 50, 2); done != 50 || dead != 2 {
		t.Errorf("got %d responses and %d dead letters, want 50 and 2", done, dead)
	}
	calls := inbox.From(trigger)
	if missing := missingOrders(calls, 50); len(missing) > 0 || calls[0].Header["x-fission-mqtrigger-topic"] != "orders.new" {
		t.Errorf("the function lacks %v, and first got %+v", missing, calls[0])
	}
	if got := calls[0].Header; got["shop"] != "north" || strings.Contains(fmt.Sprint(got), "made-up") {
		t.Errorf("got the headers %v, want the publisher's, but for Simmer's own names", got)
	}
	if !slices.ContainsFunc(calls[:min(4, len(calls))], func(call harness.Delivery) bool { return call.Header["x-simmer-attempt"] == "3" }) {
		t.Errorf("got %v, want one message at a time, its retries included", calls)
	}
	for body, want := range map[string]int{"status 400": 1, "status 500": 3} {
		if got := len(slices.DeleteFunc(slices.Clone(calls), func(call harness.Delivery) bool { return call.Body != body })); got != want {
			t.Errorf("%s: got %d attempts, want %d", body, got, want)
		}
	}

	// The consumer keeps its place while the trigger is suspended.
	editTrigger(h, trigger, api.ReasonSuspended, func() { trigger.Spec.Suspend = true })
	publishOrders(h, js, 50, 51)
	consumer, err := js.Consumer(h.Context(), "ORDERS", "simmer_"+h.Namespace+"_orders")
	h.Must(err)
	if info := consumer.CachedInfo(); info.Config.Durable == "" || info.AckFloor.Stream > 52 {
		t.Errorf("got the consumer %+v, want a durable one that has yet to deal with the last message", info)
	}
	editTrigger(h, trigger, api.ReasonReady, func() { trigger.Spec.Suspend = false })
	if got := inbox.Await(trigger, len(calls)+1)[len(calls)].Body; got != "50" {
		t.Errorf("the trigger resumed at %q, want 50", got)
	}

	policy := &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{Name: h.Namespace}}
	policy.Spec.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: h.Namespace}
	policy.Spec.Connections.Hosts = []string{"broker.test"}
	h.Create(policy)
	defer h.Delete(policy)
	h.AwaitReason(trigger, api.ReasonPolicyViolation)
	h.Delete(trigger)
}

func testTriggerAuthors(t *testing.T, h *harness.Harness, inbox harness.Inbox) {
	wantRefusal := func(want string, args ...string) {
		t.Helper()
		h.Eventually("kubectl is told "+want, func() error {
			if _, err := h.Try("kubectl", args...); err == nil || !strings.Contains(err.Error(), want) {
				return errors.Join(errors.New("it was not"), err)
			}
			return nil
		})
	}
	inbox.Trigger("theirs", api.ReasonServiceAccountNotFound, v1alpha1.TriggerSpec{
		Watch: &v1alpha1.WatchTrigger{APIVersion: "v1", Kind: "Pod", ServiceAccountName: "platform"},
	})
	patch := func(spec string) []string {
		return []string{"--as=tenant", "patch", "triggers.simmer.dev", "theirs", "--type=merge", "--patch", `{"spec":` + spec + `}`}
	}
	h.Kubectl("create", "role", "author", "--verb=get,patch", "--resource=triggers.simmer.dev")
	h.Kubectl("create", "rolebinding", "author", "--role=author", "--user=tenant")
	wantRefusal(`user "tenant" may not use ServiceAccount "platform"`, patch(`{"watch":{"kind":"Secret"}}`)...)
	wantRefusal("spec.watch.labelSelector: Invalid value", patch(`{"watch":{"labelSelector":"a in b"}}`)...)
	h.Kubectl(patch(`{"suspend":true}`)...)

	h.Kubectl("create", "role", "lent", "--verb=impersonate", "--resource=serviceaccounts", "--resource-name=platform")
	h.Kubectl("create", "rolebinding", "lent", "--role=lent", "--user=tenant")
	h.Eventually("the tenant may use the account", func() error {
		_, err := h.Try("kubectl", patch(`{"watch":{"kind":"Service"}}`)...)
		return err
	})

	wantRefusal("cannot watch as a ServiceAccount of Kubernetes", "--as=system:serviceaccount:"+harness.SystemNamespace+":simmer-triggers",
		"create", "token", "default", "--namespace=kube-public", "--duration=10m")
}
