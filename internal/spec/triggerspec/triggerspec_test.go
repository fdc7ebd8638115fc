package triggerspec

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestValidate(t *testing.T) {
	const daily, pods, orders = `schedule: {cron: "@daily"`, `watch: {apiVersion: v1, kind: Pod`, `nats: {url: "nats://nats", subject: orders.*`
	for spec, want := range map[string]string{
		daily + `, timeZone: Asia/Tokyo, contentType: "text/csv; charset=utf-8"}, method: GET, path: "/a%20b?c=d"`: "",
		pods + `, labelSelector: "a in (b,c)", fieldSelector: "status.phase=Running", allNamespaces: true}`:        "",
		`watch: {apiVersion: apps/v1, kind: Deployment, namespace: other, serviceAccountName: reader}`:             "",
		orders + `, responseSubject: orders.done.well, deadLetterSubject: dead}, retry: {backoff: 10m}`:            "",
		`nats: {url: "tls://a:4443, nats://[2001:db8::1]", stream: ORDERS}`:                                        "",

		`suspend: true`:                                   "spec: Required value: set one of",
		daily + `}, ` + pods + `}`:                        "spec.watch: Forbidden: set only one",
		daily + `}, method: get`:                          "spec.method: Invalid",
		daily + `}, method: CONNECT`:                      "spec.method: Invalid",
		daily + `}, path: report`:                         "spec.path: Invalid",
		daily + `}, path: "/100%"`:                        "spec.path: Invalid",
		daily + `}, path: "/?a=b c"`:                      "spec.path: Invalid",
		daily + `}, retry: {backoff: 0s}`:                 "spec.retry.backoff: Invalid",
		daily + `}, retry: {backoff: 2s, maxBackoff: 1s}`: "spec.retry.maxBackoff: Invalid",
		daily + `, timeZone: Paris}`:                      "spec.schedule.timeZone: Invalid",
		daily + `, contentType: json}`:                    "spec.schedule.contentType: Invalid",
		`schedule: {cron: "0 25 * * *"}`:                  "spec.schedule.cron: Invalid",

		`watch: {apiVersion: ../v1, kind: Pod}`:       "spec.watch.apiVersion: Invalid",
		`watch: {apiVersion: v1, kind: pods/log}`:     "spec.watch.kind: Invalid",
		pods + `, namespace: a, allNamespaces: true}`: "spec.watch.allNamespaces: Forbidden",
		pods + `, namespace: "*"}`:                    "spec.watch.namespace: Invalid",
		pods + `, labelSelector: "a in b"}`:           "spec.watch.labelSelector: Invalid",
		pods + `, fieldSelector: "name"}`:             "spec.watch.fieldSelector: Invalid",
		pods + `, serviceAccountName: "other:admin"}`: "spec.watch.serviceAccountName: Invalid",

		`nats: {url: "http://nats", stream: A}`:             "spec.nats.url: Invalid value: must be like",
		`nats: {url: "nats://me:hunter2@nats", stream: A}`:  "spec.nats.url: Invalid value: must hold no credentials",
		`nats: {url: "nats://nats:70000", stream: A}`:       "spec.nats.url: Invalid value: must have a port",
		`nats: {url: "nats://nats"}`:                        "spec.nats.subject: Required",
		`nats: {url: "nats://nats", subject: a.>.b}`:        "spec.nats.subject: Invalid",
		orders + `, stream: a.b}`:                           "spec.nats.stream: Invalid",
		orders + `, stream: simmer-dead}`:                   "reserved for Simmer's async calls",
		orders + `, consumer: "a b"}`:                       "spec.nats.consumer: Invalid",
		orders + `, secretName: other/key}`:                 "spec.nats.secretName: Invalid",
		orders + `, responseSubject: orders.done}`:          "would feed itself",
		orders + `.>, deadLetterSubject: orders.a.b.c}`:     "would feed itself",
		orders + `, responseSubject: done.*}`:               "must have no wildcard",
		orders + `, responseSubject: $JS.API.INFO}`:         "NATS keeps for its own use",
		orders + `, deadLetterSubject: simmer.async.calls}`: "reserved for Simmer's async calls",
	} {
		t.Run(spec, func(t *testing.T) {
			var trigger v1alpha1.Trigger
			if err := yaml.UnmarshalStrict([]byte(`spec: {function: hello, `+spec+`}`), &trigger); err != nil {
				t.Fatal(err)
			}
			errs := Validate(&trigger)
			if want == "" && len(errs) > 0 || want != "" && (len(errs) != 1 || !strings.Contains(errs[0].Error(), want)) {
				t.Errorf("got %v, want %q", errs, want)
			}
		})
	}
}
