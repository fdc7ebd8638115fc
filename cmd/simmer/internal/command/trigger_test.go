package command

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func TestTriggerFlagsSetEveryField(t *testing.T) {
	f := newFixture(t)
	f.stdin = "\uFEFFdía"
	f.run(0, "trigger create a --function f --schedule @daily --time-zone Europe/Paris --overlap queue --missed skip -d @- --content-type text/csv "+
		"--method put --path /a?b --max-attempts 3 --backoff 2s --max-backoff 1h").prints("trigger.simmer.dev/a created")
	wantSpec(f, stored[v1alpha1.Trigger](f, "a").Spec, `{function: f, method: PUT, path: "/a?b", retry: {maxAttempts: 3, backoff: 2s, maxBackoff: 1h},
		schedule: {cron: "@daily", timeZone: Europe/Paris, overlap: queue, missed: skip, body: día, contentType: text/csv}}`)

	f.run(0, "trigger create b --function f --watch apps/v1/Deployment --watch-namespace other -l a=b --field-selector metadata.name=c "+
		"--event ADDED,deleted,added --service-account watcher")
	wantSpec(f, stored[v1alpha1.Trigger](f, "b").Spec, `{function: f, watch: {apiVersion: apps/v1, kind: Deployment, namespace: other,
		labelSelector: a=b, fieldSelector: metadata.name=c, events: [added, deleted], serviceAccountName: watcher}}`)

	f.run(0, "trigger create c --function f --watch Service --watch-all-namespaces")
	wantSpec(f, stored[v1alpha1.Trigger](f, "c").Spec, `{function: f, watch: {apiVersion: v1, kind: Service, allNamespaces: true}}`)

	reporting[*v1alpha1.Trigger](f, "", api.ReasonSuspended)
	f.run(0, "trigger create d --function f --suspend --nats nats://nats --stream S --subject a.* --consumer c --secret s --parallelism 1 "+
		"--response-subject done --dead-letter-subject failed --content-type text/csv")
	wantSpec(f, stored[v1alpha1.Trigger](f, "d").Spec, `{function: f, suspend: true, nats: {url: "nats://nats", stream: S, subject: a.*, consumer: c,
		secretName: s, parallelism: 1, responseSubject: done, deadLetterSubject: failed, contentType: text/csv}}`)

	f.run(0, "trigger delete a c").prints("trigger.simmer.dev/a deleted", "trigger.simmer.dev/c deleted")
	f.run(0, "trigger list -o name").prints("trigger.simmer.dev/b", "trigger.simmer.dev/d")
}

func TestMistakesInATriggerAreExplained(t *testing.T) {
	f := newFixture(t)
	f.write("large", strings.Repeat("x", maxEventBytes+1))
	f.write("binary", "\xff")
	for flags, want := range map[string]string{
		"":                                       "give one of --schedule, --watch and --nats",
		"--schedule @daily --watch Pod":          "give one of --schedule, --watch and --nats",
		"--watch Pod --time-zone UTC":            "--time-zone needs --schedule",
		"--schedule sometimes":                   `cron: Invalid value: "sometimes"`,
		"--schedule @daily --time-zone Atlantis": `timeZone: Invalid value: "Atlantis"`,
		"--schedule @daily --path a":             "must be a path",
		"--schedule @daily --backoff 0":          "at least 1ms",
		"--schedule @daily -d @large":            "exceeds the limit",
		"--schedule @daily -d @binary":           "UTF-8",
		"--watch pods":                           "as a manifest spells it",
		"--watch Pod --event created":            "must be one of added, modified, deleted",
		"--watch Pod -l a=(":                     "labelSelector",
		"--watch Pod --field-selector a":         "fieldSelector",
		"--nats nats://nats":                     "subject",
	} {
		f.run(exitUsage, "trigger create t --function f "+flags).prints().says(want)
	}
}

func TestTriggerThatCannotWorkIsCreatedAndReported(t *testing.T) {
	f := newFixture(t, newFunction("f"))
	reporting[*v1alpha1.Trigger](f, "may not list pods", api.ReasonFunctionNotFound, api.ReasonWatchForbidden)
	f.run(exitNotReady, "trigger create t --function f --watch Pod").says("WatchForbidden: may not list pods", "The trigger was created")
}

func TestTriggerListShowsHowDeliveriesWent(t *testing.T) {
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }
	f := newFixture(t, &v1alpha1.Trigger{ObjectMeta: named("t"), Spec: v1alpha1.TriggerSpec{Function: "f"}, Status: v1alpha1.TriggerStatus{
		Source:           "@daily",
		LastDelivery:     &v1alpha1.Delivery{Time: ago(10 * 24 * time.Hour)},
		LastError:        &v1alpha1.Delivery{Time: ago(20 * 24 * time.Hour), Reason: "Timeout", Message: "too\nslow"},
		NextScheduleTime: new(metav1.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)),
	}})
	f.run(0, "trigger list -o wide").prints("NAME FUNCTION SOURCE READY REASON DELIVERED FAILED AGE NEXT ERROR MESSAGE",
		"t f @daily Unknown - 10d 20d - 2030-01-02T03:00:00Z Timeout: too slow -")
}

func TestFireReportsItsOwnOutcome(t *testing.T) {
	f := newFixture(t, &v1alpha1.Trigger{ObjectMeta: named("t"), Spec: v1alpha1.TriggerSpec{Function: "f"}})
	answer := func(outcome v1alpha1.Delivery) {
		f.report = func(obj client.Object) {
			outcome.EventID = obj.GetAnnotations()[api.AnnotationFire]
			obj.(*v1alpha1.Trigger).Status.LastFire = &outcome
		}
	}
	answer(v1alpha1.Delivery{StatusCode: 204})
	got := f.run(0, "trigger fire t -d hello")
	annotations := stored[v1alpha1.Trigger](f, "t").Annotations
	got.prints("trigger.simmer.dev/t fired event " + annotations[api.AnnotationFire] + ": HTTP 204")
	if annotations[api.AnnotationFireBody] != "hello" {
		t.Errorf("got the annotations %v, want the body in them", annotations)
	}

	answer(v1alpha1.Delivery{StatusCode: 400, Reason: string(api.ReasonFunctionRefused), Message: "no thanks"})
	f.run(exitFunctionError, "trigger fire t").prints().says("FunctionRefused: no thanks", "simmer logs f")
	if body, kept := stored[v1alpha1.Trigger](f, "t").Annotations[api.AnnotationFireBody]; kept {
		t.Errorf("the earlier body %q was sent again", body)
	}
	answer(v1alpha1.Delivery{StatusCode: 503, Reason: string(api.ReasonPoolEmpty)})
	f.run(exitPlatformError, "trigger fire t").says("PoolEmpty")

	f.report = func(obj client.Object) {
		obj.(*v1alpha1.Trigger).Status.LastFire = &v1alpha1.Delivery{EventID: "earlier", StatusCode: 200}
	}
	f.run(exitTimeout, "trigger fire t --wait-timeout 1ms").prints()
	f.run(0, "trigger fire t --wait=false")
	f.run(exitFailure, "trigger fire absent").says(`has no trigger "absent"`)
}
