package cluster

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// A laptop has a copy of the scripts, and testdata/record in place of each program that they call.
type laptop struct {
	t            *testing.T
	root, engine string
	variables    []string
	seen         int // calls that made has returned
}

func newLaptop(t *testing.T) *laptop {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	l := &laptop{t: t, root: root, engine: t.TempDir()}
	for _, folder := range []string{"cluster", "images", "tools"} {
		must(t, os.CopyFS(filepath.Join(root, "test", folder), os.DirFS(filepath.Join("..", folder))))
	}
	// The script runs here, not on a node.
	worker := filepath.Join(root, "test/cluster/worker")
	script, err := os.ReadFile(worker)
	must(t, err)
	must(t, os.WriteFile(worker, bytes.ReplaceAll(script, []byte("/run/cluster"), []byte(l.engine)), 0o700))
	bin := t.TempDir()
	links := []string{filepath.Join(root, "test/tools/install"), filepath.Join(root, "test/cluster/toolbox")}
	for _, script := range links {
		must(t, os.Remove(script))
	}
	for _, program := range []string{"docker", "kind", "kubectl", "kubeadm", "ctr", "curl", "go", "setsid"} {
		links = append(links, filepath.Join(bin, program))
	}
	for _, link := range links {
		must(t, os.Symlink(filepath.Join(root, "test/cluster/testdata/record"), link))
	}
	l.variables = []string{"PATH=" + bin + ":/usr/bin:/bin", "ENGINE=" + l.engine, "HOME=" + t.TempDir()}
	return l
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l *laptop) try(line string) (string, error) {
	command := exec.CommandContext(l.t.Context(), "bash", "-ec", line)
	command.Dir, command.Env = l.root, l.variables
	output, err := command.CombinedOutput()
	return l.plain(string(output)), err
}

func (l *laptop) run(line string) string {
	l.t.Helper()
	output, err := l.try(line)
	if err != nil {
		l.t.Fatalf("%s: %v\n%s", line, err, output)
	}
	return output
}

var clusterName = regexp.MustCompile(`simmer-[0-9a-f]{8}`)

func (l *laptop) plain(text string) string {
	return clusterName.ReplaceAllString(strings.ReplaceAll(text, l.root, "ROOT"), "NAME")
}

// made checks that the calls since its last use include ones that match the patterns, in that order, and returns them all.
func (l *laptop) made(patterns ...string) string {
	l.t.Helper()
	calls := slices.Collect(strings.Lines(l.run(`cat "$ENGINE/calls"`)))[l.seen:]
	l.seen += len(calls)
	rest := calls
	for _, pattern := range patterns {
		at := slices.IndexFunc(rest, regexp.MustCompile("(?m)^"+pattern+"$").MatchString)
		if at < 0 {
			l.t.Fatalf("no call matches %s in its turn; the calls were:\n%s", pattern, strings.Join(calls, ""))
		}
		rest = rest[at+1:]
	}
	return strings.Join(calls, "")
}

// mounts returns the host's path for each that kind was told to mount.
func (l *laptop) mounts() map[string]string {
	l.t.Helper()
	var config struct {
		Nodes []struct {
			ExtraMounts []struct{ HostPath, ContainerPath string }
		}
	}
	must(l.t, yaml.Unmarshal([]byte(l.run(`cat "$ENGINE/config.yaml"`)), &config))
	mounts := map[string]string{}
	for _, mount := range config.Nodes[0].ExtraMounts {
		mounts[mount.ContainerPath] = mount.HostPath
	}
	return mounts
}

func TestKindClusterStartsAndEndsWithoutTheToolbox(t *testing.T) {
	l := newLaptop(t)
	l.run("test/cluster/cluster up")
	if calls := l.made("install cluster", "kind create cluster --name NAME .*"); strings.Contains(calls, "docker build") {
		t.Errorf("the demo's cluster fetched the tests' tools:\n%s", calls)
	}
	want := map[string]string{
		"ROOT":             "ROOT",
		"/root/.cache":     "/volumes/simmer-cache",
		"/run/cluster":     "/volumes/NAME-shared",
		"/run/docker.sock": "/var/run/docker.sock",
	}
	if diff := cmp.Diff(want, l.mounts()); diff != "" {
		t.Errorf("mounts (-want +got):\n%s", diff)
	}
	l.run(`grep -q '^    runtime_type = "io.containerd.runsc.v1"' "$ENGINE/config.yaml"`)
	if got := l.run("test/cluster/cluster router-url"); got != "http://127.0.0.1:41234\n" {
		t.Errorf("the router is at %q", got)
	}
	l.run("test/cluster/cluster down; test ! -e .dev/cluster")
	l.made("kind delete cluster --name NAME", "docker volume rm --force NAME-shared")
}

func TestKindFindsARootlessEngine(t *testing.T) {
	l := newLaptop(t)
	l.run(`echo '[name=seccomp name=rootless]' >"$ENGINE/security-options"; test/cluster/cluster up`)
	if got := l.mounts()["/run/docker.sock"]; got != "/run/user/1000/docker.sock" {
		t.Errorf("the node gets the socket %s", got)
	}
}

func TestKindTestsGetEveryVariableAndTool(t *testing.T) {
	l := newLaptop(t)
	l.run("test/cluster/cluster up; echo 'export ANY_IMAGE=any' >.dev/cluster/env")
	variables := strings.Split(l.run("test/cluster/cluster test ./test/e2e"), "\n")
	for _, want := range []string{"ANY_IMAGE=any", "SIMMER_ON_NODE=true", "KUBECONFIG=/etc/kubernetes/admin.conf", "CGO_ENABLED=0"} {
		if !slices.ContainsFunc(variables, func(variable string) bool { return strings.HasPrefix(variable, want) }) {
			t.Errorf("the tests lack %s in %q", want, variables)
		}
	}
	const inToolbox = "toolbox run "
	l.made("docker build .*", inToolbox+"ROOT/test/tools/install e2e", inToolbox+"go build .* -o ROOT/.dev/bin/simmer .*", inToolbox+"go test ./test/e2e")

	l.run("test/cluster/cluster down; test/cluster/cluster up; test/cluster/cluster install soak")
	if calls := l.made(inToolbox + "ROOT/test/tools/install soak"); strings.Contains(calls, "docker build") {
		t.Errorf("the toolbox was built twice:\n%s", calls)
	}
}

func TestKindClusterWorksAfterAReboot(t *testing.T) {
	l := newLaptop(t)
	l.run("SIMMER_CLUSTER_WORKERS=1 test/cluster/cluster up")
	l.made("docker start NAME-worker1")
	// Docker starts the first node again, and no other container.
	l.run(`echo created | tee "$ENGINE"/simmer-*-worker1; touch "$ENGINE/booting"`)

	got := l.run("test/cluster/cluster up; test/cluster/cluster push localhost/fn:1")
	if got != "192.0.2.1:5000/fn:1\n" {
		t.Errorf("push printed %q", got)
	}
	calls := l.made("kubectl get --raw /readyz", "kubectl get --raw /readyz", "docker start NAME-worker1",
		"kubectl apply --filename ROOT/test/cluster/registry.yaml", "curl .* http://192.0.2.1:5000/v2/", ".* images push .*")
	if strings.Contains(calls, "kind create") {
		t.Errorf("the cluster was made anew:\n%s", calls)
	}
}

func TestKindImagesAreSavedAsTheSnapAllows(t *testing.T) {
	l := newLaptop(t)
	l.run("test/cluster/cluster up")
	for script, image := range map[string]string{"runtime python": "python", "broker": "nats"} {
		got := l.run(`archive=$(test/images/` + script + ` 2>/dev/null); test/cluster/cluster load "$archive"; cat "$archive"`)
		if want := "an archive of localhost/" + image + ":dev\n"; got != want {
			t.Errorf("%s saved %q, want %q", script, got, want)
		}
		l.made("docker build .*", "kind load image-archive --name NAME --nodes NAME-control-plane .*")
	}
}

func TestKindWorkersJoinFailAndLeave(t *testing.T) {
	l := newLaptop(t)
	l.run("test/cluster/cluster up")
	const onWorker = "docker exec --interactive NAME-worker2 "
	for _, step := range []struct {
		verb  string
		calls []string
	}{
		{"start", []string{
			"docker create --name NAME-worker2 .*--label io.x-k8s.kind.cluster=NAME .*--volume NAME-shared:/run/cluster node-image",
			"docker cp /etc/containerd/config.toml .*", "docker start NAME-worker2", onWorker + "kubeadm join .*",
			"kubectl wait --for=condition=Ready node/NAME-worker2 .*",
		}},
		{"cut", []string{onWorker + "iptables .* --insert PREROUTING .*", onWorker + "iptables .* --insert POSTROUTING .*"}},
		{"join", []string{onWorker + "iptables .* --delete PREROUTING .*", onWorker + "iptables .* --delete POSTROUTING .*"}},
		{"join", nil},
		{"starve", []string{"docker update --cpu-period 100000 --cpu-quota 10000 NAME-worker2"}},
		{"feed", []string{"docker update --cpu-period 100000 --cpu-quota -1 NAME-worker2"}},
		{"thaw", nil},
		{"freeze", []string{"docker pause NAME-worker2"}},
		{"kill", []string{"docker unpause NAME-worker2", onWorker + "iptables .* --insert POSTROUTING .*", "docker kill NAME-worker2"}},
		{"start", []string{"docker start NAME-worker2", onWorker + "ctr .* images remove localhost/python:dev"}},
		{"remove", []string{"docker kill NAME-worker2", "kubectl delete node NAME-worker2 .*", "kubectl delete pods .*spec.nodeName=NAME-worker2 .*"}},
	} {
		l.run("test/cluster/cluster worker " + step.verb + " 2")
		l.made(step.calls...)
	}
	if joins := l.run(`grep -c "kubeadm join" "$ENGINE/calls"`); joins != "1\n" {
		t.Errorf("the worker joined %s times, want once", strings.TrimSpace(joins))
	}
}

func TestClusterRefusesBadInput(t *testing.T) {
	l := newLaptop(t)
	l.run("test/cluster/cluster up")
	for line, want := range map[string]string{
		"SIMMER_CLUSTER_WORKERS=9 test/cluster/cluster up":   "choose from 0 to 3",
		"SIMMER_CLUSTER_FAMILY=ipv5 test/cluster/cluster up": "choose ipv4 or ipv6",
		"SIMMER_CLUSTER_FAMILY=ipv6 test/cluster/cluster up": "only the native driver",
		"test/cluster/cluster worker start 4":                "name a worker from 1 to 3",
		"test/cluster/cluster worker freeze 1":               "worker 1 is not running",
		"test/cluster/cluster worker explode 1":              "cluster worker kill N",
		"test/cluster/worker kill 1":                         "belongs on the first node",
	} {
		if output, err := l.try(line); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s ended with %v, and said %q; want a failure that says %q", line, err, output, want)
		}
	}
}
