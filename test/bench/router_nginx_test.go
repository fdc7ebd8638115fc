//go:build e2e

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/test/internal/harness"
)

const nginxPort = 8090

// nginx has a worker for each core, as the router has a thread, and never closes a connection.
const nginxConfig = `
daemon off;
pid nginx.pid;
worker_processes %d;
events {}
http {
  access_log off;
  keepalive_requests 1000000000;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  upstream pod {
    server %s;
    keepalive 64;
    keepalive_requests 1000000000;
  }
  server {
    listen %d reuseport;
    location / {
      proxy_pass http://pod;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
    }
  }
}
`

// startNginx runs nginx on a router's terms until the benchmark ends: its packets
// cross the same interfaces, and it has the same claim on the cores.
func startNginx(b *testing.B, h *harness.Harness, router *corev1.Pod, upstream harness.Endpoint) *proxy {
	dir, workers, routerPID := b.TempDir(), runtime.NumCPU(), routerProcess(h, router)
	must(b, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, workers, upstream, nginxPort), 0o600))
	master := exec.Command("nsenter", "--net", "--target", strconv.Itoa(routerPID), "nginx", "-p", dir, "-c", "nginx.conf")
	master.Stderr = os.Stderr
	must(b, master.Start())
	b.Cleanup(func() {
		must(b, master.Process.Signal(syscall.SIGTERM))
		must(b, master.Wait())
	})

	var pids []string
	h.Eventually("nginx has started its workers", func() error {
		output, err := h.Try("pgrep", "--parent", strconv.Itoa(master.Process.Pid))
		pids = strings.Fields(output.Stdout)
		if err == nil && len(pids) != workers {
			err = fmt.Errorf("it has %d", len(pids))
		}
		return err
	})
	nginx := &proxy{at: harness.At(router, nginxPort)}
	for _, text := range pids {
		must(b, os.WriteFile(filepath.Join(cpuCgroup(b, routerPID), "cgroup.procs"), []byte(text), 0))
		pid, err := strconv.Atoi(text)
		must(b, err)
		nginx.pids = append(nginx.pids, pid)
	}
	return nginx
}

// cpuCgroup returns the folder of the cgroup that decides a process's share of the cores.
func cpuCgroup(b *testing.B, pid int) (dir string) {
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	must(b, err)
	for group := range strings.FieldsSeq(string(groups)) {
		fields := strings.SplitN(group, ":", 3)
		controllers, path := fields[1], fields[2]
		// Version 2 names no controller, and has the CPU unless version 1 does.
		if slices.Contains(strings.Split(controllers, ","), "cpu") || controllers == "" && dir == "" {
			dir = filepath.Join("/sys/fs/cgroup", controllers, path)
		}
	}
	return dir
}
