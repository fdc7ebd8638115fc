package sidecar

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

const (
	databaseURL = "postgres://shop:tr0ub4dor-and-3@db/shop"
	privateKey  = "-----BEGIN KEY-----\nMIIBVQIBADANBgkqhkiG9w0BAQEFAASC\nAT8wggE7AgEAAkEA\n"
)

func configured() *rpc.ClaimRequest {
	req := hello()
	req.Config = &rpc.Config{
		Env:         map[string]string{"DATABASE_URL": databaseURL, "PIN": "4711\n", "DEBUG": "on", "REGION": "europe-north"},
		SecretEnv:   []string{"DATABASE_URL", "DEBUG", "PIN"},
		SecretFiles: map[string][]byte{"shop/tls/key": []byte(privateKey)},
		ConfigFiles: map[string][]byte{"logo": {0, 0xff}},
	}
	return req
}

func newConfigurablePod(t *testing.T) (*pod, *fakeLoader) {
	p := newPod(t, Config{Loader: api.RuntimePython, RuntimePort: 8888, SecretsDir: t.TempDir(), ConfigsDir: t.TempDir()})
	l := p.dialLoader("spare")
	p.await(spare)
	return p, l
}

func TestConfigurationIsInPlaceBeforeTheLoad(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	p, l := newConfigurablePod(t)
	p.claim(configured())
	command := l.receive()

	want := map[string]any{"DATABASE_URL": databaseURL, "PIN": "4711\n", "DEBUG": "on", "REGION": "europe-north"}
	if diff := cmp.Diff(want, command["env"]); diff != "" || command["confidential"] != true {
		t.Errorf("confidential is %v; env (-want +got):\n%s", command["confidential"], diff)
	}
	for name, content := range map[string]string{p.cfg.SecretsDir + "/shop/tls/key": privateKey, p.cfg.ConfigsDir + "/logo": "\x00\xff"} {
		if got := string(must(os.ReadFile(name))); got != content {
			t.Errorf("%s holds %q, want %q", name, got, content)
		}
	}
	for name, want := range map[string]fs.FileMode{"shop": 0o755, "shop/tls": 0o755, "shop/tls/key": 0o444} {
		if got := must(os.Stat(filepath.Join(p.cfg.SecretsDir, name))).Mode().Perm(); got != want {
			t.Errorf("%s has the mode %o, want %o", name, got, want)
		}
	}
}

func TestALoadErrorIsRedactedBeforeItIsSentLoggedOrRecorded(t *testing.T) {
	for quoted, want := range map[string]string{
		"cannot reach " + databaseURL + " in europe-north": "cannot reach [redacted] in europe-north",
		"bad password 'tr0ub4dor-and-3'":                   "bad password '[redacted]'",
		"4dor-and-3@db/shop is what a cut leaves":          "[redacted] is what a cut leaves",
		"wrong PIN 4711 on line 1":                         "wrong PIN [redacted] on line 1",
		`b'MIIBVQIBADANBgkqhkiG9w0BAQEFAASC\nAT8wggE7Ag'`:  `b'[redacted]\n[redacted]'`,
	} {
		p, l := newConfigurablePod(t)
		p.claim(configured())
		l.receive()
		l.say(string(must(json.Marshal(map[string]string{"type": "failed", "summary": quoted, "detail": quoted}))))
		if got := p.await(failed).GetFailure(); got.GetSummary() != want || got.GetDetail() != want {
			t.Errorf("got %v, want %q twice", got, want)
		}

		written := []byte(p.log.String())
		for _, dir := range []string{p.cfg.StateDir, p.cfg.SharedDir} {
			check(filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					written = append(written, must(os.ReadFile(name))...)
				}
				return err
			}))
		}
		for _, secret := range []string{"4dor-and-3", "PIN 4711", "MIIBVQIB"} {
			if bytes.Contains(written, []byte(secret)) {
				t.Errorf("%q is in the log or on the disk", secret)
			}
		}
	}
}

func TestConfigurationThatAPodCannotTakeIsRefused(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	runtime := listen()
	defer runtime.Close()
	for want, tc := range map[string]struct {
		cfg    Config
		config *rpc.Config
	}{
		"annotate that with simmer.dev/runtime": {Config{RuntimePort: portOf(runtime)}, &rpc.Config{Env: map[string]string{"A": "b"}}},
		"mounts a volume there":                 {Config{Loader: api.RuntimePython, SecretsDir: missing, ConfigsDir: t.TempDir()}, configured().GetConfig()},
		"could not be written":                  {Config{Loader: api.RuntimePython, ConfigsDir: t.TempDir()}, &rpc.Config{ConfigFiles: map[string][]byte{"../out": nil}}},
	} {
		p, req := newPod(t, tc.cfg), hello()
		req.Config = tc.config
		p.claim(req)
		p.awaitFailure(api.ReasonInvalidConfig, want)
		if _, err := os.Stat(p.shared("deployarchive")); err == nil {
			t.Errorf("%s: the code was placed all the same", want)
		}
	}
}
