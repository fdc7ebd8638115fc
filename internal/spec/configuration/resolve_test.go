package configuration

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
)

type cluster map[Object]*Content

func data(keysAndValues ...string) map[string][]byte {
	out := map[string][]byte{}
	for i := 0; i < len(keysAndValues); i += 2 {
		out[keysAndValues[i]] = []byte(keysAndValues[i+1])
	}
	return out
}

func repeated(keys, bytes int) *Content {
	content := &Content{Data: data()}
	for i := range keys {
		content.Data["k"+strconv.Itoa(i)] = []byte(strings.Repeat("x", bytes))
	}
	return content
}

func newCluster() cluster {
	return cluster{
		{Secret, "db"}:      {UID: "1", Data: data("url", "hunter2", "user", "root")},
		{Secret, "odd"}:     {Data: data("der", "hunter2\xff", "nul", "hunter2\x00")},
		{ConfigMap, "site"}: {Data: data("user", "www", "mode", "fast"), BinaryData: data("logo", "\xff")},
		{ConfigMap, "ours"}: {Data: data("SIMMER_MODE", "1")},
		{ConfigMap, "many"}: repeated(maxEntries+1, 1),
		{ConfigMap, "long"}: repeated(1, 128<<10),
		{ConfigMap, "big"}:  repeated(10, 100<<10),
	}
}

func (c cluster) resolve(t *testing.T, fields string) (Values, *Problem) {
	t.Helper()
	var spec v1alpha1.FunctionSpec
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return Resolve("team", &spec, func(o Object) *Content { return c[o] })
}

func TestReferencesBecomeVariablesAndFiles(t *testing.T) {
	got, fault := newCluster().resolve(t, `
		envFrom: [{secretRef: {name: db}}, {configMapRef: {name: site}}, {prefix: DB_, secretRef: {name: db}}, {secretRef: {name: none, optional: true}}],
		env: [{name: mode, value: $(user)}, {name: DB_user, valueFrom: {configMapKeyRef: {name: site, key: user}}},
			{name: url, valueFrom: {secretKeyRef: {name: db, key: none, optional: true}}}],
		secrets: [{name: db}, {name: none, optional: true}],
		configMaps: [{name: site, mountPath: /configs/}, {name: ours, mountPath: a/b}]`)
	want := &rpc.Config{
		Env:         map[string]string{"url": "hunter2", "user": "www", "mode": "$(user)", "DB_url": "hunter2", "DB_user": "www"},
		SecretEnv:   []string{"DB_url", "url"},
		SecretFiles: data("team/db/url", "hunter2", "team/db/user", "root"),
		ConfigFiles: data("user", "www", "mode", "fast", "logo", "\xff", "a/b/SIMMER_MODE", "1"),
	}
	if diff := cmp.Diff(want, got.Config, protocmp.Transform()); diff != "" || fault != nil {
		t.Errorf("fault %v (-want +got):\n%s", fault, diff)
	}
}

func TestNothingToGiveHasNoVersion(t *testing.T) {
	if got, fault := newCluster().resolve(t, `secrets: [{name: none, optional: true}]`); got != (Values{}) || fault != nil {
		t.Errorf("got %+v and %v", got, fault)
	}
}

func TestVersionFollowsOnlyTheValuesInUse(t *testing.T) {
	const fields = `env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: url}}}], configMaps: [{name: site}]`
	before, _ := newCluster().resolve(t, fields)
	for name, test := range map[string]struct {
		change func(cluster)
		same   bool
	}{
		"another key":    {func(c cluster) { c[Object{Secret, "db"}].Data["user"] = nil }, true},
		"the key":        {func(c cluster) { c[Object{Secret, "db"}].Data["url"] = nil }, false},
		"a new file":     {func(c cluster) { c[Object{ConfigMap, "site"}].Data["empty"] = nil }, false},
		"another Secret": {func(c cluster) { c[Object{Secret, "db"}].UID = "2" }, false},
	} {
		c := newCluster()
		test.change(c)
		if after, _ := c.resolve(t, fields); (after.Version == before.Version) != test.same {
			t.Errorf("%s: the version went from %s to %s", name, before.Version, after.Version)
		}
	}
}

func TestFaultsNameTheirCauseAndQuoteNoValue(t *testing.T) {
	const invalid = api.ReasonInvalidConfig
	for fields, want := range map[string]Problem{
		`secrets: [{name: site}]`:                                            {api.ReasonSecretNotFound, `no Secret "site"`},
		`envFrom: [{configMapRef: {name: db}}]`:                              {api.ReasonConfigMapNotFound, `no ConfigMap "db"`},
		`env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: k}}}]`:    {api.ReasonSecretNotFound, `Secret "db" has no key "k"`},
		`env: [{name: A, valueFrom: {secretKeyRef: {name: odd, key: der}}}]`: {invalid, "UTF-8"},
		`env: [{name: A, valueFrom: {secretKeyRef: {name: odd, key: nul}}}]`: {invalid, "no NUL"},
		`envFrom: [{configMapRef: {name: ours}}]`:                            {invalid, "reserved"},
		`envFrom: [{configMapRef: {name: long}}]`:                            {invalid, "128 KiB"},
		`configMaps: [{name: many}]`:                                         {invalid, "more than 1024"},

		`envFrom: [{configMapRef: {name: big}}, {prefix: A, configMapRef: {name: big}}]`:  {invalid, "variables are larger than 1 MiB"},
		`configMaps: [{name: big}, {name: big, mountPath: a}, {name: big, mountPath: b}]`: {invalid, "larger than 2 MiB"},
		`configMaps: [{name: big, mountPath: a}, {name: long, mountPath: a}]`:             {invalid, `"big" and ConfigMap "long" both need /configs/a/k0`},
		`secrets: [{name: db}, {name: odd, mountPath: team/db/url/x}]`:                    {invalid, "both need /secrets/team/db/url;"},
		`secrets: [{name: db, mountPath: ../etc}]`:                                        {invalid, "not below /secrets"},
	} {
		values, got := newCluster().resolve(t, fields)
		if got == nil || got.Reason != want.Reason || !strings.Contains(got.Message, want.Message) ||
			strings.Contains(got.Message, "hunter2") || values.Config != nil {
			t.Errorf("%s: got %+v, want %+v and no values", fields, got, want)
		}
	}
}
