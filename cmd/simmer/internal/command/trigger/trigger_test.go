package trigger_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestTriggerFlagsSetEveryField(t *testing.T) {
	f := commandtest.New(t)
	f.Stdin = "\uFEFFdía"
	f.Run(0, "trigger create a --function f --schedule @daily --time-zone Europe/Paris --overlap queue --missed skip -d @- --content-type text/csv "+
		"--method put --path /a?b --max-attempts 3 --backoff 2s --max-backoff 1h").Prints("trigger.simmer.dev/a created")
	commandtest.WantSpec(f, commandtest.Stored[v1alpha1.Trigger](f, "a").Spec, `{function: f, method: PUT, path: "/a?b", retry: {maxAttempts: 3, backoff: 2s, maxBackoff: 1h},
		schedule: {cron: "@daily", timeZone: Europe/Paris, overlap: queue, missed: skip, body: día, contentType: text/csv}}`)

	f.Run(0, "trigger create b --function f --watch apps/v1/Deployment --watch-namespace other -l a=b --field-selector metadata.name=c "+
		"--event ADDED,deleted,added --service-account watcher")
	commandtest.WantSpec(f, commandtest.Stored[v1alpha1.Trigger](f, "b").Spec, `{function: f, watch: {apiVersion: apps/v1, kind: Deployment, namespace: other,
		labelSelector: a=b, fieldSelector: metadata.name=c, events: [added, deleted], serviceAccountName: watcher}}`)

	f.Run(0, "trigger create c --function f --watch Service --watch-all-namespaces")
	commandtest.WantSpec(f, commandtest.Stored[v1alpha1.Trigger](f, "c").Spec, `{function: f, watch: {apiVersion: v1, kind: Service, allNamespaces: true}}`)

	commandtest.Reporting[*v1alpha1.Trigger](f, "", api.ReasonSuspended)
	f.Run(0, "trigger create d --function f --suspend --nats nats://nats --stream S --subject a.* --consumer c --secret s --parallelism 1 "+
		"--response-subject done --dead-letter-subject failed --content-type text/csv")
	commandtest.WantSpec(f, commandtest.Stored[v1alpha1.Trigger](f, "d").Spec, `{function: f, suspend: true, nats: {url: "nats://nats", stream: S, subject: a.*, consumer: c,
		secretName: s, parallelism: 1, responseSubject: done, deadLetterSubject: failed, contentType: text/csv}}`)

	f.Run(0, "trigger delete a c").Prints("trigger.simmer.dev/a deleted", "trigger.simmer.dev/c deleted")
	f.Run(0, "trigger list -o name").Prints("trigger.simmer.dev/b", "trigger.simmer.dev/d")
}

func TestMistakesInATriggerAreExplained(t *testing.T) {
	f := commandtest.New(t)
	f.Write("large", strings.Repeat("x", 64<<10+1))
	f.Write("binary", "\xff")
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
		f.Run(clierr.ExitUsage, "trigger create t --function f "+flags).Prints().Says(want)
	}
}

func TestTriggerThatCannotWorkIsCreatedAndReported(t *testing.T) {
	f := commandtest.New(t, commandtest.NewFunction("f"))
	commandtest.Reporting[*v1alpha1.Trigger](f, "may not list pods", api.ReasonFunctionNotFound, api.ReasonWatchForbidden)
	f.Run(clierr.ExitNotReady, "trigger create t --function f --watch Pod").Says("WatchForbidden: may not list pods", "The trigger was created")
}

func TestTriggerListShowsHowDeliveriesWent(t *testing.T) {
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }
	f := commandtest.New(t, &v1alpha1.Trigger{ObjectMeta: commandtest.Named("t"), Spec: v1alpha1.TriggerSpec{Function: "f"}, Status: v1alpha1.TriggerStatus{
		Source:           "@daily",
		LastDelivery:     &v1alpha1.Delivery{Time: ago(10 * 24 * time.Hour)},
		LastError:        &v1alpha1.Delivery{Time: ago(20 * 24 * time.Hour), Reason: "Timeout", Message: "too\nslow"},
		NextScheduleTime: new(metav1.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)),
	}})
	f.Run(0, "trigger list -o wide").Prints("NAME FUNCTION SOURCE READY REASON DELIVERED FAILED AGE NEXT ERROR MESSAGE",
		"t f @daily Unknown - 10d 20d - 2030-01-02T03:00:00Z Timeout: too slow -")
}

func TestFireReportsItsOwnOutcome(t *testing.T) {
	f := commandtest.New(t, &v1alpha1.Trigger{ObjectMeta: commandtest.Named("t"), Spec: v1alpha1.TriggerSpec{Function: "f"}})
	answer := func(outcome v1alpha1.Delivery) {
		f.Report = func(obj client.Object) {
			outcome.EventID = obj.GetAnnotations()[api.AnnotationFire]
			obj.(*v1alpha1.Trigger).Status.LastFire = &outcome
		}
	}
	answer(v1alpha1.Delivery{StatusCode: 204})
	got := f.Run(0, "trigger fire t -d hello")
	annotations := commandtest.Stored[v1alpha1.Trigger](f, "t").Annotations
	got.Prints("trigger.simmer.dev/t fired event " + annotations[api.AnnotationFire] + ": HTTP 204")
	if annotations[api.AnnotationFireBody] != "hello" {
		t.Errorf("got the annotations %v, want the body in them", annotations)
	}

	answer(v1alpha1.Delivery{StatusCode: 400, Reason: string(api.ReasonFunctionRefused), Message: "no thanks"})
	f.Run(clierr.ExitFunctionError, "trigger fire t").Prints().Says("FunctionRefused: no thanks", "simmer logs f")
	if body, kept := commandtest.Stored[v1alpha1.Trigger](f, "t").Annotations[api.AnnotationFireBody]; kept {
		t.Errorf("the earlier body %q was sent again", body)
	}
	answer(v1alpha1.Delivery{StatusCode: 503, Reason: string(api.ReasonPoolEmpty)})
	f.Run(clierr.ExitPlatformError, "trigger fire t").Says("PoolEmpty")

	f.Report = func(obj client.Object) {
		obj.(*v1alpha1.Trigger).Status.LastFire = &v1alpha1.Delivery{EventID: "earlier", StatusCode: 200}
	}
	f.Run(clierr.ExitTimeout, "trigger fire t --wait-timeout 1ms").Prints()
	f.Run(0, "trigger fire t --wait=false")
	f.Run(clierr.ExitFailure, "trigger fire absent").Says(`has no trigger "absent"`)
}
