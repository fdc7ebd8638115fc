package main

import (
	"encoding/pem"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"simmer.dev/simmer/runtimes"
)

// asFetcher, in the environment, makes the test binary run main.
const asFetcher = "SIMMER_TEST_AS_FETCHER"

func TestMain(m *testing.M) {
	if os.Getenv(asFetcher) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestTheBinaryLinksNoKubernetesLibrary(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "google.golang.org/grpc\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	allowed := []string{"simmer.dev/", "golang.org/x/", "google.golang.org/", "github.com/klauspost/compress/"}
packages:
	for pkg := range strings.FieldsSeq(string(out)) {
		for _, prefix := range allowed {
			if strings.HasPrefix(pkg, prefix) {
				continue packages
			}
		}
		if host, _, _ := strings.Cut(pkg, "/"); strings.Contains(host, ".") {
			t.Errorf("the fetcher runs in every pod and must stay small, but it links %s", pkg)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Setenv("SIMMER_CA", "")
	for args, want := range map[string]string{
		"":                                   "--runtime-container is required",
		"serve":                              `unexpected argument "serve"`,
		"--runtime-container c":              "SIMMER_CA is empty",
		"--runtime-container c --port 65535": "--port is 65535",
		"--runtime-container c --runtime-port 7842":         "the fetcher's own",
		"--runtime-container c --protocol v3":               `--protocol is "v3"`,
		"--runtime-container c --loader node --protocol v2": "not both",
	} {
		if err := run(t.Context(), strings.Fields(args), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}

// freePorts returns the first of two adjacent ports that are free.
func freePorts(t *testing.T) int {
	for range 100 {
		first, err := listen("127.0.0.1", 0)
		if err != nil {
			t.Fatal(err)
		}
		port := first.Addr().(*net.TCPAddr).Port
		second, err := listen("127.0.0.1", port+1)
		first.Close()
		if err == nil {
			second.Close()
			return port
		}
	}
	t.Fatal("no two adjacent ports are free")
	return 0
}

func TestTheHookReturnsAndSIGTERMEndsTheProcessCleanly(t *testing.T) {
	anyServer := httptest.NewTLSServer(nil)
	anyServer.Close()
	roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: anyServer.Certificate().Raw})
	t.Chdir(t.TempDir())
	self, err := os.Executable()
	if err == nil {
		err = os.WriteFile(filepath.Join(filepath.Dir(self), runtimes.Supervisor), nil, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), self, append(args, "--shared-dir", ".")...)
		cmd.Env = append(os.Environ(), asFetcher+"=1", "SIMMER_CA="+string(roots), "GORACE=atexit_sleep_ms=0")
		cmd.Stderr = os.Stderr
		return cmd
	}
	fetcher := command("--address", "127.0.0.1", "--port", strconv.Itoa(freePorts(t)),
		"--runtime-container", "runtime", "--loader", "node", "--state-dir", t.TempDir())
	if err := fetcher.Start(); err != nil {
		t.Fatal(err)
	}
	if err := command("await-loader").Run(); err != nil {
		t.Fatalf("await-loader: %v", err)
	}
	if _, err := os.Stat(".simmer/loader/main.cjs"); err != nil {
		t.Errorf("await-loader returned early: %v", err)
	}

	began := time.Now()
	if err := fetcher.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := fetcher.Wait(); err != nil || time.Since(began) > 2*time.Second {
		t.Errorf("exited after %v with %v", time.Since(began), err)
	}
}
