package migrate

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func convert(t *testing.T, location string, options Options) Result {
	t.Helper()
	objects, err := ReadPath(location)
	must(t, err)
	return convertObjects(t, objects, options)
}

func convertObjects(t *testing.T, objects []Object, options Options) Result {
	t.Helper()
	options.Namespace, options.SystemNamespace, options.Scratch = "shop", "simmer-system", t.TempDir()
	options.ReadImage = readImage
	result, err := Convert(t.Context(), objects, options)
	must(t, err)
	return result
}

// project writes files in a folder whose name is not a plain pattern, and returns its specs folder.
func project(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my [old] app")
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return filepath.Join(dir, "specs")
}

func object(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: fission.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

// oneFunction is the specs of a function, given fields of its environment, its package and itself.
func oneFunction(environment, pack, function string) string {
	return object(kindEnvironment, "e", environment) + object(kindPackage, "p", pack) +
		object(kindFunction, "f", "environment: {name: e}, "+function)
}

const (
	python = "version: 3, poolsize: 1, runtime: {image: fission/python-env}"
	usesP  = "package: {packageref: {name: p}}"
)

func literal(content string) string {
	return "deployment: {literal: '" + base64.StdEncoding.EncodeToString([]byte(content)) + "'}"
}

func functionOf(t *testing.T, result Result) *v1alpha1.Function {
	t.Helper()
	for _, object := range result.Objects {
		if fn, ok := object.(*v1alpha1.Function); ok {
			return fn
		}
	}
	t.Fatalf("there is no Function:\n%s", result.Report)
	return nil
}

func zipOf(t *testing.T, name, content string) string {
	t.Helper()
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	entry, err := w.CreateHeader(&zip.FileHeader{Name: name})
	must(t, err)
	_, err = entry.Write([]byte(content))
	must(t, err)
	must(t, w.Close())
	return packed.String()
}

// The webhook's tests validate the Functions and Routes in the same golden files.
func TestGolden(t *testing.T) {
	for name, test := range map[string]struct {
		input   string
		options Options
	}{
		"shop":         {input: "testdata/shop/specs"},
		"shop-loaders": {input: "testdata/shop/specs", options: Options{Loaders: true}},
		"exported":     {input: "testdata/exported.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, test.input, test.options)
			var got strings.Builder
			for line := range strings.Lines(result.Report.String()) {
				fmt.Fprintln(&got, strings.TrimSpace("# "+line))
			}
			for _, object := range result.Objects {
				if deployment, ok := object.(*appsv1.Deployment); ok {
					_, err := pool.Admit(deployment)
					must(t, err)
				}
				text, err := yaml.Marshal(object)
				must(t, err)
				fmt.Fprintf(&got, "---\nkind: %s\n%s", reflect.TypeOf(object).Elem().Name(), text)
			}
			if strings.Contains(got.String(), "hunter2") {
				t.Error("the output or the report holds a password")
			}
			golden := "testdata/" + name + ".golden"
			if *update {
				must(t, os.WriteFile(golden, []byte(got.String()), 0o644))
			}
			want, err := os.ReadFile(golden)
			must(t, err)
			if diff := cmp.Diff(string(want), got.String()); diff != "" {
				t.Errorf("-want +got; if that is intended, run with -update:\n%s", diff)
			}
		})
	}
}

// mappings returns every mapping in value whose keys are the names of fields.
func mappings(value any) []map[string]any {
	var found []map[string]any
	switch value := value.(type) {
	case map[string]any:
		found = append(found, value)
		for name, part := range value {
			switch name {
			case "labels", "requests", "limits", "status", "ingressconfig":
			default:
				found = append(found, mappings(part)...)
			}
		}
	case []any:
		for _, item := range value {
			found = append(found, mappings(item)...)
		}
	}
	return found
}

func TestUnknownFieldIsReportedWhereverItIs(t *testing.T) {
	objects, err := ReadPath("testdata/shop/specs")
	must(t, err)
	before := convertObjects(t, objects, Options{})
	if lost := before.Report.Count(Lost); lost > 0 {
		t.Fatalf("the specs should convert whole:\n%s", before.Report)
	}
	for _, object := range objects {
		for _, mapping := range mappings(object.Content) {
			mapping["novelty"] = "x"
			lost := convertObjects(t, objects, Options{}).Report.at(Lost)
			if len(lost) != 1 || !strings.HasSuffix(lost[0].Field, "novelty") {
				t.Errorf("with %v, the report is:\n%s", mapping, lost)
			}
			delete(mapping, "novelty")
		}
	}
}

func TestInputIsLeftAsItWas(t *testing.T) {
	objects, err := ReadPath("testdata/exported.yaml")
	must(t, err)
	want := runtime.DeepCopyJSON(objects[0].Content)
	convertObjects(t, objects, Options{})
	if diff := cmp.Diff(want, objects[0].Content); diff != "" {
		t.Error(diff)
	}
}

func TestProblemsAreNamed(t *testing.T) {
	code := literal("x")
	upload := func(fields string) string {
		return "{kind: ArchiveUploadSpec, name: u, " + fields + "}\n" + oneFunction(python, "deployment: {url: 'archive://u'}", usesP)
	}
	withPod := func(podspec string) string {
		return oneFunction("version: 3, runtime: {image: i, podspec: {"+podspec+"}}", code, usesP)
	}
	called := func(kind, spec string) string {
		return oneFunction(python, code, usesP) + object(kind, "t", "functionref: {name: f}, "+spec)
	}
	route := object("HTTPTrigger", "a", "relativeurl: /x, functionref: {name: f}")
	for want, test := range map[string]struct {
		specs   string
		level   Level
		objects int
	}{
		`matches "absent.zip"`:                 {upload("include: [a/main.py, absent.zip]"), Lost, 1},
		"two things named main.py":             {upload("include: ['*/main.py']"), Lost, 1},
		"Fission does not apply it":            {upload(`include: ['a\main.py'], exclude: [x]`), Check, 2},
		"needs a whole number":                 {oneFunction(python, code, usesP+", concurrency: many"), Lost, 1},
		"put the value in quotes":              {withPod("containers: [{name: e, env: [{name: PORT, value: 80}]}]"), Lost, 0},
		"remove hostNetwork":                   {withPod("hostNetwork: true"), Lost, 0},
		`"side" has no image`:                  {withPod("containers: [{name: side}]"), Lost, 0},
		"serviceAccountName, but here it":      {withPod("serviceAccountName: admin"), Check, 2},
		"fission-fetcher is Fission's":         {withPod("serviceAccount: fission-fetcher"), Lost, 2},
		"podspec.Containers[0].name":           {withPod("containers: [{name: e}], Containers: [{name: e}]"), Lost, 2},
		"the variable API names Fission's":     {withPod("containers: [{name: e, env: [{name: API, value: 'http://router.fission'}]}]"), Check, 2},
		"lower-case letters":                   {object(kindEnvironment, "Python 3", python), Lost, 0},
		"more than once":                       {oneFunction(python, code, usesP) + object(kindEnvironment, "e", python), Lost, 2},
		"same requests as HTTPTrigger shop/a":  {oneFunction(python, code, usesP) + route + strings.Replace(route, "name: a", "name: b", 1), Check, 4},
		"keeps only a JAR whole":               {oneFunction(python+", keeparchive: true", literal(zipOf(t, "a", "a")), usesP), Check, 2},
		"lib/a.py:2 calls a function by":       {oneFunction(python, literal(zipOf(t, "lib/a.py", "\nget('/fission-function/b')")), usesP), Check, 2},
		"the code of Package shop/p":           {oneFunction(python, literal(zipOf(t, "a", "a")[:40]), usesP), Lost, 1},
		"no builder image is known":            {oneFunction(python, "source: {literal: eA==}", usesP), Check, 2},
		"not an http, https or archive:// add": {oneFunction(python, "deployment: {url: 'file:///code'}", usesP), Lost, 1},
		`cron: Invalid value: "often"`:         {called("TimeTrigger", "cron: often"), Lost, 2},
		"no connector is known":                {called(kindQueueTrigger, "mqtkind: keda, messageQueueType: pulsar"), Lost, 2},
		`type "statestore" itself`:             {called(kindQueueTrigger, "messageQueueType: statestore"), Lost, 2},
		"keys of the Secret s are not known":   {called(kindQueueTrigger, "mqtkind: keda, secret: s"), Check, 5},
		`cannot watch the type "node"`:         {called("KubernetesWatchTrigger", "type: Node"), Lost, 2},
		"list and watch jobs in other":         {called("KubernetesWatchTrigger", "type: Job, namespace: other"), Lost, 4},
		"g has no share of the calls":          {oneFunction(python, code, usesP) + object("HTTPTrigger", "t", "prefix: /, functionref: {functionweights: {f: 100, g: 0}}"), Changed, 3},
		"its Trigger is named t-":              {called("KubernetesWatchTrigger", "type: pod") + object("TimeTrigger", "t", "cron: '@daily', functionref: {name: f}"), Changed, 7},
		"Function shop/g is not in the input":  {oneFunction(python, code, usesP) + object("HTTPTrigger", "t", "prefix: /, functionref: {functionweights: {f: 90, g: 10}}"), Lost, 2},
		"Function shop/h is not in the input":  {object("TimeTrigger", "t", "cron: '@daily', functionref: {name: h}"), Lost, 0},
		"onceOnly gives each call":             {oneFunction(python, code, usesP+", onceOnly: true, requestsPerPod: 5"), Changed, 2},
	} {
		result := convert(t, project(t, map[string]string{"specs/all.yaml": test.specs, "a/main.py": "a", "b/main.py": "b"}), Options{})
		if got := result.Report.at(test.level).String(); !strings.Contains(got, want) || len(result.Objects) != test.objects {
			t.Errorf("got %d objects, want %d and %q under %q:\n%s", len(result.Objects), test.objects, want, headings[test.level], result.Report)
		}
	}
}

func TestPathsThatTwoNamespacesShareAreNamed(t *testing.T) {
	team := func(namespace, route string) string {
		specs := oneFunction(python, literal("x"), usesP) + object("HTTPTrigger", "t", "functionref: {name: f}, "+route)
		return strings.ReplaceAll(specs, "metadata: {", "metadata: {namespace: "+namespace+", ")
	}
	for route, want := range map[string]bool{
		"host: a.test, relativeurl: /cart/1, method: POST": true,
		"relativeurl: '/{any}/1'":                          true,
		"host: a.test, relativeurl: /carts":                false,
		"host: b.test, prefix: /":                          false,
	} {
		specs := team("one", "host: a.test, prefix: /cart") + team("two", route)
		result := convert(t, project(t, map[string]string{"specs/all.yaml": specs}), Options{})
		if got := strings.Contains(result.Report.at(Check).String(), "shares paths with HTTPTrigger one/t"); got != want || len(result.Objects) != 6 {
			t.Errorf("%s: got %d objects, want 6 and a finding: %t\n%s", route, len(result.Objects), want, result.Report)
		}
	}
}

func TestCodeKeepsTheShapeThatFissionGaveIt(t *testing.T) {
	jar := zipOf(t, "META-INF/MANIFEST.MF", "Manifest-Version: 1.0")
	large := zipOf(t, "model", strings.Repeat("x", v1alpha1.MaxInlineSourceBytes))
	for include, want := range map[string]v1alpha1.Source{
		"src/app/main.py":   {Files: map[string]string{"main.py": "main"}},
		"src/app":           {Files: map[string]string{"app/main.py": "main", "app/lib/a.py": "a"}},
		"src/app/*":         {Files: map[string]string{"main.py": "main", "lib/a.py": "a"}},
		"target/shop.jar":   {Archive: []byte(jar)},
		"target/bundle.js":  {Upload: &v1alpha1.UploadSource{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(large[1:]))), Size: int64(len(large) - 1), FileName: "bundle.js"}},
		"target/plugin.so":  {Archive: []byte("\x7fELF\x00")},
		"target/large.data": {Upload: &v1alpha1.UploadSource{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(large))), Size: int64(len(large))}},
	} {
		result := convert(t, project(t, map[string]string{
			"specs/sub/all.YML": "{kind: ArchiveUploadSpec, name: u, include: ['" + include + "']}\n" +
				oneFunction(python, "deployment: {url: 'archive://u'}", usesP),
			"specs/empty.yaml": "# nothing yet\n", "specs/._all.yaml": "\x00\x05\x16\x07", "specs/README": "text",
			"specs/.specignore": "old/\r\n*.draft.yaml\r\n", "specs/old/a.yaml": "{", "specs/sub/b.draft.yaml": "{",
			"src/app/main.py": "main", "src/app/lib/a.py": "a",
			"target/shop.jar": jar, "target/plugin.so": "\x7fELF\x00", "target/large.data": large, "target/bundle.js": large[1:],
		}), Options{})
		fn := functionOf(t, result)
		if diff := cmp.Diff(want, fn.Spec.Source); diff != "" || len(result.Report) > 0 {
			t.Errorf("%s: -want +got:\n%s%s", include, diff, result.Report)
		}
		if got := result.Upload(fn) != ""; got != (want.Upload != nil) {
			t.Errorf("%s: has an upload: %t", include, got)
		}
	}
}

func TestLoneFileIsNamedSoThatALoaderFindsIt(t *testing.T) {
	for _, test := range []struct{ runtime, handler, wantFile, wantHandler string }{
		{"python", "", "main.py", ""},
		{"python", "greet", "main.py", "main.greet"},
		{"python", "any.module.greet", "main.py", "main.greet"},
		{"exec", "hello.sh", "main", ""},
		{"node", "hello", "main.js", ""},
		{"node", "hello.js", "main.js", ""},
		{"node", "hello.greet", "main.js", "main.greet"},
	} {
		specs := oneFunction("version: 2, runtime: {image: own}", literal("code"), "package: {functionName: '"+test.handler+"', packageref: {name: p}}")
		fn := functionOf(t, convert(t, project(t, map[string]string{"specs/all.yaml": specs}), Options{Runtimes: map[string]string{"e": test.runtime}}))
		if fn.Spec.Source.Files[test.wantFile] != "code" || fn.Spec.Handler != test.wantHandler {
			t.Errorf("%+v: got the handler %q and the files %v", test, fn.Spec.Handler, fn.Spec.Source.Files)
		}
	}
}

func TestImageThatLoadersDoesNotKnowIsNamed(t *testing.T) {
	specs := project(t, map[string]string{"specs/all.yaml": oneFunction("version: 3, runtime: {image: own}", literal("code"), usesP)})
	if report := convert(t, specs, Options{Loaders: true}).Report.String(); !strings.Contains(report, "--runtime e=python, e=fastapi, e=node or e=exec") {
		t.Errorf("the report does not give the remedy:\n%s", report)
	}
}

func TestArchiveSavedFromFissionsStorageIsUsedIfItsChecksumFits(t *testing.T) {
	specs := oneFunction(python, fmt.Sprintf(
		"deployment: {url: 'http://storagesvc.fission/v1/archive?id=1', checksum: {type: sha256, sum: '%x'}}", sha256.Sum256([]byte("code"))), usesP)
	dir := project(t, map[string]string{"specs/all.yaml": specs, "good/shop/p": "code", "stale/shop/p": "other"})
	result := convert(t, dir, Options{Archives: filepath.Join(dir, "../good")})
	if got := functionOf(t, result).Spec.Source.Files["main.py"]; got != "code" || len(result.Report) > 0 {
		t.Errorf("got the code %q, and the report:\n%s", got, result.Report)
	}
	if got := convert(t, dir, Options{Archives: filepath.Join(dir, "../stale")}).Report.at(Lost).String(); !strings.Contains(got, "checksum") {
		t.Errorf("a stale copy gives the report:\n%s", got)
	}
}

func TestPoolsGetShortNamesOfTheirOwn(t *testing.T) {
	const own = "environment: {name: e}, resources: {limits: {cpu: 1}}, " + usesP
	long := strings.Repeat("x", 62)
	specs := object(kindEnvironment, "e", python) + object(kindEnvironment, "e-f", python) + object(kindPackage, "p", literal("x")) +
		object(kindFunction, "f", own) + object(kindFunction, long+"a", own) + object(kindFunction, long+"b", own)
	names := map[string]bool{}
	for _, object := range convert(t, project(t, map[string]string{"specs/all.yaml": specs}), Options{}).Objects {
		if _, ok := object.(*appsv1.Deployment); ok && len(object.GetName()) <= 63 {
			names[object.GetName()] = true
		}
	}
	if len(names) != 5 {
		t.Errorf("got the pools %v, want 5", names)
	}
}

func TestConnectorsVariablesAreSpeltAsTheyReadThem(t *testing.T) {
	for key, want := range map[string]string{
		"sasl": "SASL", "bootstrapServers": "BOOTSTRAP_SERVERS", "awsAccessKeyID": "AWS_ACCESS_KEY_ID",
		"queueURL": "QUEUE_URL", "TLSConfig": "TLS_CONFIG", "AWS_REGION": "AWS_REGION",
	} {
		if got := variableName(key); got != want {
			t.Errorf("%s becomes %s, want %s", key, got, want)
		}
	}
}

func TestSecretOfALiveQueueGivesItsKeysAndNoValue(t *testing.T) {
	objects, err := ReadStream(strings.NewReader(oneFunction(python, literal("x"), usesP)+
		object(kindQueueTrigger, "q", "mqtkind: keda, secret: s, functionref: {name: f}")+
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {saslType: c2VzYW1l}}"), "specs")
	must(t, err)
	cluster := fake.NewClientBuilder()
	for _, object := range objects {
		live := &unstructured.Unstructured{Object: object.Content}
		live.SetNamespace("shop")
		cluster.WithObjects(live)
	}
	objects, err = ReadCluster(t.Context(), cluster.Build(), []string{kindEnvironment, kindPackage, kindFunction, kindQueueTrigger}, "")
	must(t, err)
	result := convertObjects(t, objects, Options{ConnectorImages: map[string]string{"kafka": "own/connector"}})
	text, err := yaml.Marshal(result.Objects)
	must(t, err)
	for phrase, want := range map[string]bool{"SASL_TYPE": true, "parameter: saslType": true, "image: own/connector": true, "c2VzYW1l": false} {
		if strings.Contains(string(text), phrase) != want {
			t.Errorf("has %q: want %t in\n%s", phrase, want, text)
		}
	}
	if len(result.Report) != 1 {
		t.Errorf("want only the connector reported:\n%s", result.Report)
	}
}

func TestAWrongFieldIsReportedWithItsLine(t *testing.T) {
	const specs = `apiVersion: fission.io/v1
kind: Environment
metadata: {name: e}
spec:
  runtime:
    image: fission/python-env
    podspec:
      containers:
      - name: a
        image: a
      - name: b
        image: b
        tty: true
`
	for wrong, want := range map[string]string{
		"tty: 'yes'": "containers[1].tty: it has a value of type string where it needs true or false, without quotes (specs.yaml:13)",
		"ttyy: true": "containers[1].ttyy: Simmer has no place for this field, or does not know it (specs.yaml:13)",
	} {
		objects, err := ReadStream(strings.NewReader(strings.Replace(specs, "tty: true", wrong, 1)), "specs.yaml")
		must(t, err)
		if got := convertObjects(t, objects, Options{}).Report.String(); !strings.Contains(got, want) {
			t.Errorf("the report lacks %q:\n%s", want, got)
		}
	}
}
