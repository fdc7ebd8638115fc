//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

// krmScript is a function that does what the first line of its input says.
const krmScript = `read -r order; case $order in
  echo) echo "as $(id -u) for" '$$' >&2; exec cat ;;
  exit) echo "out of luck" >&2; exit 3 ;;
  flood) exec yes ;;
  run) eval "$(cat)" ;;
  hang) echo "still thinking" >&2; (setsid sleep 86401 &); sleep 86401 & wait ;;
esac`

// pushKRMScript returns the name of an image that runs krmScript.
func pushKRMScript(t *testing.T, h *harness.Harness) string {
	script := path.Dir(os.Getenv("KRM_IMAGE")) + "/script:1"
	scripted, err := mutate.Config(pullImage(h, os.Getenv("PUSHED_SHELL_IMAGE")), v1.Config{Entrypoint: []string{"sh", "-c"}, Cmd: []string{krmScript}})
	h.Must(err)
	origintest.Push(t, script, scripted)
	return script
}

func TestKRMFunctions(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.AwaitRollout(harness.Component("krm").Deployment())
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-krm"}}
	h.Must(h.Refresh(service))
	runner := krmRunner(net.JoinHostPort(service.Spec.ClusterIP, "9445"))
	t.Cleanup(func() {
		if t.Failed() {
			output, _ := h.Try("kubectl", "logs", "--namespace", harness.SystemNamespace, "deployment/simmer-krm", "--tail=40")
			t.Log(output.Stdout, h.Kubectl("get", "pods,events", "--namespace=simmer-krm"))
		}
		h.Must(h.Client.DeleteAllOf(h.Context(), &corev1.Pod{}, client.InNamespace("simmer-krm")))
	})

	label := os.Getenv("KRM_IMAGE")
	script := pushKRMScript(t, h)

	t.Run("a hang is killed with all that it started", func(t *testing.T) {
		t.Parallel()
		runner.fails(t, krmRequest{Image: script, Input: []byte("hang\n")}, codes.DeadlineExceeded, "timeout of 20s", "still thinking")
		h.For(t).Eventually("no process of the function is left", func() error {
			// The wrapper shows that pods' processes can be seen from here.
			output, err := h.Try("pgrep", "--list-full", "--full", "^(sleep 86401|/wrapper-server-tools/wrapper-server)")
			if err != nil || regexp.MustCompile(`(?m)^\d+ sleep`).MatchString(output.Stdout) {
				return errors.Join(err, fmt.Errorf("these run: %s", output.Stdout))
			}
			return nil
		})
	})
	t.Run("calls", func(t *testing.T) {
		t.Parallel()
		t.Run("a function on kyaml keeps comments, by any of its names", func(t *testing.T) {
			repository, tag, _ := strings.Cut(path.Base(label), ":")
			digest, err := pullImage(h.For(t), label).Digest()
			h.For(t).Must(err)
			for _, request := range []krmRequest{{Image: label}, {Image: repository, Tag: tag, ExecPath: "/absent"}, {Image: repository + "@" + digest.String()}} {
				request.Input = krmList("shop", "")
				mustHold(t, string(runner.succeeds(t, request).Output), "managed-by: krm", "name: shop # the name", "message: labelled 1 resources")
			}
		})
		t.Run("almost 6 MiB pass untouched, with error results", func(t *testing.T) {
			list := "\ufeffkind:   ResourceList\r\nresults: [{severity: error, message: no}]\r\n" + strings.Repeat("#"+strings.Repeat("é", 511)+"\n", 6*1024-1)
			response := runner.succeeds(t, krmRequest{Image: script, Input: []byte("echo\n" + list)})
			if string(response.Output) != list || string(response.Log) != "as 65534 for $$\n" {
				t.Errorf("got %d bytes for %d, and the log %q", len(response.Output), len(list), response.Log)
			}
		})
		t.Run("failures have Porch's codes", func(t *testing.T) {
			runner.fails(t, krmRequest{Image: label, Input: krmList("shop", strings.Repeat("x", 64))}, codes.Internal,
				label, "[error] v1/ConfigMap/shop metadata.labels.team: a label's value", "some labels are not valid")
			runner.fails(t, krmRequest{Image: script, Input: []byte("exit\n")}, codes.Internal, "exited with status 3", "out of luck")
			runner.fails(t, krmRequest{Image: script, Input: []byte("echo\n{garbage")}, codes.Internal, "not a ResourceList")
			runner.fails(t, krmRequest{Image: script, Input: []byte("flood\n")}, codes.ResourceExhausted, "6291456 bytes")
			runner.fails(t, krmRequest{Image: script, Input: make([]byte, 6<<20)}, codes.ResourceExhausted, "6291456")
			runner.fails(t, krmRequest{Image: path.Dir(label) + "/absent:1"}, codes.Unknown, "the registry has no image")
		})
		t.Run("50 calls at once each get their own answer", func(t *testing.T) {
			var calls sync.WaitGroup
			for i := range 50 {
				calls.Go(func() {
					own := fmt.Sprintf("shop-%d", i)
					response, err := runner.call(t.Context(), krmRequest{Image: label, Input: krmList(own, "")})
					if output := string(response.Output); err != nil || !strings.Contains(output, own+" #") || !strings.Contains(output, "managed-by: krm") {
						t.Errorf("call %d: got %+v and %v", i, response, err)
					}
				})
			}
			calls.Wait()
		})
		t.Run("the CLI changes a folder in place, or not at all", func(t *testing.T) { testKRMEval(t, h.For(t), label) })
	})
}

func testKRMEval(t *testing.T, h *harness.Harness, image string) {
	const first = "\ufeff# Licence\r\n\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata:\r\n    name: a   # why\r\n"
	const second = "\r\ndata: {size: '1'}\r\n---\r\nnot: a resource\r\n---\r\napiVersion: v1\r\nkind: Secret\r\nmetadata:\r\n  labels:\r\n    app: b\r\n"
	dir := t.TempDir()
	files := origintest.Files{
		"base/all.yaml": first + second + "  name: b",
		"README.md":     "# Shop\n",
		"values.yaml":   "replicas:   2\n",
		"config.yaml":   "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config}\ndata: {team: " + strings.Repeat("x", 64) + "}\n",
	}
	origintest.Write(t, dir, files)
	check := func() {
		t.Helper()
		for file, want := range files {
			got, err := os.ReadFile(filepath.Join(dir, file))
			h.Must(err)
			if diff := cmp.Diff(want, string(got)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", file, diff)
			}
		}
	}
	eval := []string{"krm", "eval", "--image", image, "--fn-config", filepath.Join(dir, "config.yaml"), dir}
	mustHold(t, failing(t, h, eval...), "[error] v1/Secret/b metadata.labels.team", "No file was changed")
	check()

	files["config.yaml"] = strings.Replace(files["config.yaml"], "{team: "+strings.Repeat("x", 64)+"}", "{}", 1)
	origintest.Write(t, dir, files)
	mustHold(t, h.Simmer(eval...), "[info]: labelled 2 resources", "all.yaml changed")
	files["base/all.yaml"] = "# Licence\n\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a # why\n  labels:\n    managed-by: krm\n" +
		"data: {size: '1'}\n---\nnot: a resource\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  labels:\n    app: b\n    managed-by: krm\n  name: b\n"
	check()
}

// krmList returns an input with one ConfigMap, for which the example function is to set the label team.
func krmList(name, team string) []byte {
	return fmt.Appendf(nil, `apiVersion: config.kubernetes.io/v1
kind: ResourceList
functionConfig: {apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {team: %q}}
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: %s # the name
`, team, name)
}

func pullImage(h *harness.Harness, image string) v1.Image {
	ref, err := name.ParseReference(image, name.Insecure)
	h.Must(err)
	pulled, err := remote.Image(ref)
	h.Must(err)
	return pulled
}

// A krmRunner is the address of an evaluator, which is called with grpcurl.
type krmRunner string

type krmRequest struct {
	Input    []byte `json:"resource_list"`
	Image    string `json:"image"`
	Tag      string `json:"Tag"`
	ExecPath string `json:"exec_path"`
}

// A krmResponse has either the first two fields or the last two.
type krmResponse struct {
	Output  []byte `json:"resourceList"`
	Log     []byte
	Code    codes.Code
	Message string
}

// call outlasts the queue's timeout, in which a pod may not start on a busy node.
func (r krmRunner) call(ctx context.Context, request krmRequest) (krmResponse, error) {
	for attempt := 1; ; attempt++ {
		response, err := r.callOnce(ctx, request)
		if attempt == 3 || response.Code != codes.DeadlineExceeded || !strings.HasPrefix(response.Message, "the call waited") {
			return response, err
		}
	}
}

func (r krmRunner) callOnce(ctx context.Context, request krmRequest) (krmResponse, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return krmResponse{}, err
	}
	cmd := exec.CommandContext(ctx, "grpcurl", "-plaintext", "-format-error", "-connect-timeout=60", "-max-time=180", "-max-msg-sz=6291456",
		"-proto=testdata/krm/porch.proto", "-d=@", string(r), "evaluator.FunctionEvaluator/EvaluateFunction")
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	var response krmResponse
	if parseErr := json.Unmarshal(output, &response); parseErr != nil {
		return response, fmt.Errorf("grpcurl: %w: %.2000s", errors.Join(err, parseErr), output)
	}
	return response, nil
}

func (r krmRunner) succeeds(t *testing.T, request krmRequest) krmResponse {
	t.Helper()
	response, err := r.call(t.Context(), request)
	if err != nil || response.Code != codes.OK {
		t.Fatalf("call %s: %v %s %s", request.Image, err, response.Code, response.Message)
	}
	return response
}

func (r krmRunner) fails(t *testing.T, request krmRequest, want codes.Code, words ...string) {
	t.Helper()
	response, err := r.call(t.Context(), request)
	if err != nil || response.Code != want {
		t.Fatalf("call %s with %.10q: got %v %s %s, want %s", request.Image, request.Input, err, response.Code, response.Message, want)
	}
	mustHold(t, response.Message, words...)
}
