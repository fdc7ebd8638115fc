package main

import (
	"strings"
	"testing"
	"testing/fstest"
)

func repository(files map[string]string) fstest.MapFS {
	repo := fstest.MapFS{}
	for name, text := range files {
		repo[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return repo
}

func parse(t *testing.T, files map[string]string) *productCode {
	t.Helper()
	code, err := readCode(repository(files))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

// An outcome is a part of the page, or a part of the error.
type outcome struct{ page, err string }

func (want outcome) check(t *testing.T, page string, err error) {
	t.Helper()
	switch {
	case want.err != "" && (err == nil || !strings.Contains(err.Error(), want.err)):
		t.Errorf("got the error %v, want one with %q", err, want.err)
	case want.err == "" && (err != nil || !strings.Contains(page, want.page)):
		t.Errorf("got the error %v and the page\n%s\nwant a page with %q", err, page, want.page)
	}
}

func TestLimits(t *testing.T) {
	for name, test := range map[string]struct {
		code, template string
		want           outcome
	}{
		"count":             {"const a = 1_002_003 // +limit=x", `{{count "x"}}`, outcome{page: "1,002,003"}},
		"size":              {"const a = 24 << 20 // Why. +limit=x", `{{bytes "x"}}`, outcome{page: "24 MiB"}},
		"odd size":          {`const a = 2048 - len("=") // +limit=x`, `{{bytes "x"}}`, outcome{page: "2,047 bytes"}},
		"quantity":          {`const a = "8Gi" // +limit=x`, `{{bytes "x"}}`, outcome{page: "8 GiB"}},
		"duration":          {"const a = 90 * time.Second // +limit=x", `{{duration "x"}}`, outcome{page: "90 s"}},
		"another package":   {"const a = 14 * other.Day // +limit=x", `{{duration "x"}}`, outcome{page: "14 days"}},
		"unknown ID":        {"", `{{count "x"}}`, outcome{err: "has the ID x"}},
		"unused marker":     {"const a = 1 // +limit=x", "", outcome{err: "does not state these marked limits: x"}},
		"duplicate":         {"const a = 1 // +limit=x\nconst b = 2 // +limit=x", `{{count "x"}}`, outcome{err: "is also at p/p.go"}},
		"two names":         {"const a, b = 1, 2 // +limit=x", `{{count "x"}}`, outcome{err: "one package-level constant"}},
		"variable":          {"var a = 1 // +limit=x", `{{count "x"}}`, outcome{err: "one package-level constant"}},
		"unknown value":     {"const a = math.MaxInt8 // +limit=x", `{{count "x"}}`, outcome{err: "must be made of literals"}},
		"count as duration": {"const a = 5 // +limit=x", `{{duration "x"}}`, outcome{err: "missing unit"}},
		"duration as count": {"const a = time.Minute // +limit=x", `{{count "x"}}`, outcome{err: "not a whole number"}},
	} {
		t.Run(name, func(t *testing.T) {
			code := parse(t, map[string]string{
				"p/p.go":         "package p\nimport (\"math\"; \"time\"; \"simmer.dev/simmer/other\")\n" + test.code,
				"other/other.go": "package other\nimport \"time\"\nconst Day = 24 * time.Hour",
			})
			page, err := limitsPage(test.template, code, nil, nil)
			test.want.check(t, page, err)
		})
	}
}

func TestReasons(t *testing.T) {
	const full = "// ReasonGone (410) means that the pod is gone.\n// Remedy: Wait. See docs/guides/operate.md#pods."
	for name, test := range map[string]struct {
		comment, template string
		want              outcome
	}{
		"from its comment": {full, `{{reason "Gone"}}`, outcome{page: "| `Gone` | 410 | The pod is gone. | Wait. See [operate.md](../guides/operate.md#pods). |"}},
		"explained":        {"", `{{explain "Gone" "" "It is." "Wait."}}`, outcome{page: "| `Gone` |  | It is. | Wait. |"}},
		"no remedy":        {"// ReasonGone means that the pod is gone.", `{{reason "Gone"}}`, outcome{err: "Remedy: REMEDY"}},
		"no meaning":       {"", `{{explain "Gone" "" "" "Wait."}}`, outcome{err: "needs a meaning and a remedy"}},
		"not listed":       {full, "", outcome{err: "does not list these reasons: Gone"}},
		"listed twice":     {full, `{{reason "Gone"}}{{reason "Gone"}}`, outcome{err: "listed twice"}},
		"never reported":   {full, `{{explain "Lost" "" "It is." "Wait."}}`, outcome{err: "nothing reports the reason Lost"}},
	} {
		t.Run(name, func(t *testing.T) {
			code := parse(t, map[string]string{
				"api/reasons.go":      "package api\ntype Reason string\nconst (\n" + test.comment + "\nReasonGone Reason = \"Gone\"\n)",
				"api/reasons_test.go": "package api\nconst lost = \"Lost\"",
			})
			page, err := reasonsPage(test.template, code)
			test.want.check(t, page, err)
		})
	}
}

func TestValues(t *testing.T) {
	const schema = `{
		"properties": {"router": {"properties": {"port": {"$ref": "#/definitions/port"}}}},
		"definitions": {"port": {"type": ["integer", "null"], "minimum": 1, "maximum": 9}}
	}`
	for text, want := range map[string]outcome{
		"router:\n  # Where it\n  # listens.\n  port: 8": {page: "| `router.port` | integer, 1 to 9 | `8` | Where it listens. |"},
		"# The router.\nrouter:\n  port: 8":              {err: "needs a comment above router.port"},
		"router: {}":                                     {err: "values.yaml lacks router.port"},
		"router: {host: a}":                              {err: "values.schema.json lacks router.host"},
	} {
		values, err := readValues(repository(map[string]string{"manifests/chart/values.yaml": text, "manifests/chart/values.schema.json": schema}))
		if err != nil {
			want.check(t, "", err)
			continue
		}
		page, err := valuesPage(valuesTemplate, values)
		want.check(t, page, err)
	}
}

func TestPermissions(t *testing.T) {
	const (
		role    = "kind: ClusterRole\nmetadata: {name: scaler}\nrules:\n"
		rule    = "  - apiGroups: [apps]\n    resources: [deployments/scale]\n    resourceNames: [a]\n    verbs: [get, update]\n"
		binding = "---\nkind: RoleBinding\nmetadata: {namespace: own}\nroleRef: {kind: ClusterRole, name: scaler}\n"
		why     = "  # Grow pools.\n"
		cells   = "`deployments.apps/scale` named `a` | get, update | Grow pools. |"
	)
	for manifests, want := range map[string]outcome{
		role + why + rule + binding + "subjects: [{kind: ServiceAccount, name: a}]":                                  {page: "### a\n\n| Where | What | Verbs | Why |\n|---|---|---|---|\n| own | " + cells},
		role + why + rule + binding + "subjects: [{kind: ServiceAccount, name: a}, {kind: ServiceAccount, name: b}]": {page: "| `a`, `b` | own | " + cells},
		role + why + rule:        {page: "| `scaler` | bound | " + cells},
		role + why + rule + rule: {err: "ClusterRole scaler: the rule for `deployments.apps/scale` named `a` needs a comment"},
	} {
		page, err := permissionsPage(permissionsTemplate, manifests)
		want.check(t, page, err)
	}
}
