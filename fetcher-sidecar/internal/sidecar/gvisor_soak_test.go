//go:build soak && linux

package sidecar

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/testutil/certtest"
	"simmer.dev/simmer/runtimes"
)

// gVisorKernel is the /proc/version of every sandbox, whatever the host runs.
const gVisorKernel = "Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016\n"

// A sandbox is a pod under runsc, set up as containerd does it: the first container holds the
// sandbox, and each of the others mounts its volumes for itself, with no hint.
type sandbox struct {
	t   *testing.T
	dir string
	// log has what runsc and the containers print. It is a file, since they outlive each command.
	log *os.File
}

func newSandbox(t *testing.T) *sandbox {
	s := &sandbox{t: t, dir: t.TempDir()}
	s.log = must(os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	t.Cleanup(func() {
		s.log.Close()
		if t.Failed() {
			t.Logf("the sandbox's log:\n%s", must(os.ReadFile(s.log.Name())))
		}
	})
	s.start("pause", nil, nil, "sleep", "600")
	return s
}

func (s *sandbox) runsc(args ...string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.t.Context()), waitTimeout)
	defer cancel()
	// With the host's network, the test reaches the pod on loopback. Unix sockets stay inside gVisor.
	command := exec.CommandContext(ctx, "runsc", append([]string{"--root", s.dir, "--network=host", "--ignore-cgroups"}, args...)...)
	command.Stdout, command.Stderr = s.log, s.log
	if err := command.Run(); err != nil {
		s.t.Fatalf("runsc %q: %v", args, err)
	}
}

// start runs a container, whose image is the host's root, until the test ends.
func (s *sandbox) start(name string, volumes, env []string, args ...string) {
	s.t.Helper()
	type object = map[string]any
	annotations := object{"io.kubernetes.cri.container-type": "sandbox"}
	if name != "pause" {
		annotations = object{"io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.sandbox-id": "pause"}
	}
	mounts := []object{{"type": "proc", "source": "proc", "destination": "/proc"}}
	for _, volume := range volumes {
		mounts = append(mounts, object{"type": "bind", "source": volume, "destination": volume, "options": []string{"rbind", "rprivate", "rw"}})
	}
	bundle := s.t.TempDir()
	check(os.WriteFile(filepath.Join(bundle, "config.json"), must(json.Marshal(object{
		"ociVersion":  "1.0.2",
		"annotations": annotations,
		"root":        object{"path": "/", "readonly": true},
		"mounts":      mounts,
		"process":     object{"args": args, "cwd": "/", "env": append(env, "PATH="+os.Getenv("PATH"))},
		"linux":       object{"namespaces": []object{{"type": "pid"}, {"type": "mount"}}},
	})), 0o600))
	s.t.Cleanup(func() { s.runsc("delete", "--force", name) })
	s.runsc("run", "--detach", "--bundle", bundle, name)
}

// adjacentPorts returns a closed listener whose port, and the next, are free.
func adjacentPorts() net.Listener {
	for {
		first := listen()
		second, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(portOf(first)+1))
		first.Close()
		if err == nil {
			second.Close()
			return first
		}
	}
}

func TestSoakGVisorLoadsFunctionsWithNoMountHint(t *testing.T) {
	programs := t.TempDir()
	fetcher := filepath.Join(programs, "simmer-fetcher")
	for output, pkg := range map[string]string{fetcher: "fetcher-sidecar", filepath.Join(programs, runtimes.Supervisor): "cmd/simmer-supervisor"} {
		if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", output, "simmer.dev/simmer/"+pkg).CombinedOutput(); err != nil {
			t.Fatalf("build %s: %v\n%s", pkg, err, out)
		}
	}
	for runtime, source := range map[string]*rpc.Source{
		api.RuntimePython: files("main.py", "import os\ndef main():\n    return open('/proc/version').read() + open(os.environ['SECRET']).read()\n"),
		api.RuntimeNode:   files("index.js", "module.exports = () => ['/proc/version', process.env.SECRET].map((f) => require('node:fs').readFileSync(f)).join('');\n"),
		api.RuntimeExec:   files("main.sh", `cat /proc/version "$SECRET"`),
	} {
		t.Run(runtime, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 4*waitTimeout)
			defer cancel()
			p := &pod{t: t, ctx: ctx, ca: certtest.NewAuthority()}
			p.cfg = Config{Control: adjacentPorts(), RuntimePort: portOf(adjacentPorts()), SharedDir: t.TempDir(), SecretsDir: t.TempDir(), StateDir: t.TempDir()}
			token, port := filepath.Join(p.cfg.StateDir, "token"), strconv.Itoa(p.cfg.RuntimePort)
			check(os.WriteFile(token, []byte("pod-token"), 0o600))
			s, shared := newSandbox(t), []string{p.cfg.SharedDir, p.cfg.SecretsDir}
			startFetcher := func(name string) {
				s.start(name, append(shared, p.cfg.StateDir), []string{"SIMMER_CA=" + string(p.ca.PEM)}, fetcher, "--loader", runtime,
					"--address=127.0.0.1", "--port", strconv.Itoa(portOf(p.cfg.Control)), "--runtime-container=runtime", "--runtime-port", port,
					"--shared-dir", p.cfg.SharedDir, "--secrets-dir", p.cfg.SecretsDir, "--state-dir", p.cfg.StateDir, "--token-file", token)
				s.runsc("exec", name, fetcher, "await-loader", "--shared-dir", p.cfg.SharedDir)
				p.poolctl = p.connect(p.ca.Issue(principal.Poolctl))
			}

			startFetcher("fetcher")
			row, _ := runtimes.Lookup(runtime)
			supervisor := []string{p.shared(".simmer/" + runtimes.Supervisor), "--host=127.0.0.1", "--port", port, "--control", p.shared(addressFile), "--"}
			if row.Interpreted() {
				supervisor = slices.Concat(supervisor, row.LoaderCommand(p.shared(".simmer/loader")))
			}
			s.start("runtime", shared, nil, supervisor...)
			p.await(spare)

			req := hello()
			req.Source, req.Config = source, &rpc.Config{
				Env:         map[string]string{"SECRET": filepath.Join(p.cfg.SecretsDir, "db/password")},
				SecretFiles: map[string][]byte{"db/password": []byte("hunter2")},
			}
			p.claim(req)
			p.await(serving)
			p.wantCall(http.StatusOK, gVisorKernel+"hunter2")

			s.runsc("kill", "fetcher", "KILL")
			s.runsc("wait", "fetcher")
			p.wantCall(http.StatusOK, gVisorKernel+"hunter2")
			startFetcher("next-fetcher")
			p.await(serving)
			if !p.retire() {
				t.Error("the loader did not obey the next fetcher")
			}
		})
	}
}
