package main

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer-source/internal/fetch"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/origintest"
)

func built(t *testing.T, source []byte, build prepare.Build, secrets ...files) run {
	build.Timeout = cmp.Or(build.Timeout, time.Minute)
	task := &prepare.Task{Dir: origintest.Write(t, t.TempDir(), files{fetchedFile: string(source)}), Build: &build}
	for _, secret := range secrets {
		task.Secrets = append(task.Secrets, origintest.Write(t, t.TempDir(), secret))
	}
	var log strings.Builder
	var outcome prepare.Outcome
	message := encode(steps["build"].perform(t.Context(), task, &log))
	if len(message) > prepare.MaxOutcomeBytes {
		t.Fatalf("the termination message has %d bytes", len(message))
	}
	must(t, json.Unmarshal(message, &outcome))
	return run{t, fetch.Result{Path: filepath.Join(task.Dir, resultFile)}, outcome.Failure, log.String()}
}

func shell(script string) prepare.Build {
	return prepare.Build{Command: []string{"sh", "-ec", script}, Unwrap: true}
}

func TestCommandIsRunAsFissionRunsIt(t *testing.T) {
	wrapped := origintest.Zip(t, files{"shop/main.py": "code", "shop/build.sh": "#!/bin/sh\ncp main.py \"$DEPLOY_PKG\""})
	built(t, wrapped, shell(`test "$(pwd)" = "$SRC_PKG"; test ! -e "$DEPLOY_PKG"; rm build.sh; cp -r "$SRC_PKG" "$DEPLOY_PKG"`)).holds(files{"main.py": "code"})
	if got := built(t, wrapped, prepare.Build{Command: []string{"./build.sh"}, Unwrap: true}).content(); got != "code" {
		t.Errorf("a result of one file came as %q", got)
	}
	oneFile := shell(`test "$(pwd)/hello.go" = "$SRC_PKG"; cp "$SRC_PKG" "$DEPLOY_PKG"`)
	oneFile.FileName = "hello.go"
	if got := built(t, []byte("code"), oneFile).content(); got != "code" {
		t.Errorf("a source of one file came as %q", got)
	}
	asItLies := shell(`cp shop/main.py "$DEPLOY_PKG"`)
	asItLies.Unwrap = false
	built(t, wrapped, asItLies).content()
}

func TestFailedBuildSaysWhy(t *testing.T) {
	source := origintest.Zip(t, files{"main.py": "", "crlf.sh": "#!/bin/sh\r\ntrue\r\n"})
	noisy := built(t, source, shell(`i=0; while [ $i -lt 500 ]; do printf '\033[31m%0200d\n' $i; i=$((i+1)); done; printf 'the last word'; exit 3`))
	noisy.fails(api.ReasonBuildFailed, "sh failed with exit status 3\n")
	noisy.fails(api.ReasonBuildFailed, "499\nthe last word")
	built(t, source, shell("true")).fails(api.ReasonBuildFailed, "left nothing at $DEPLOY_PKG")
	built(t, source, shell(`mkdir "$DEPLOY_PKG"`)).fails(api.ReasonBuildFailed, "empty folder")
	built(t, source, prepare.Build{Command: []string{"./crlf.sh"}}).fails(api.ReasonBuildFailed, "Unix line endings")
	built(t, source[:40], shell("true")).fails(api.ReasonInvalidSource, "damaged")
	endless := shell("sleep 600 & sleep 600")
	endless.Timeout = 50 * time.Millisecond
	built(t, source, endless).fails(api.ReasonBuildTimeout, "50ms")
}

func TestSecretsAreMaskedInTheLog(t *testing.T) {
	for _, value := range []string{
		origintest.Password + "\n",
		"https://me:" + origintest.Password + "@index.example/simple",
		"registry=https://index.example\r\n//index.example/:_authToken=" + origintest.Password + "\r\n",
	} {
		t.Setenv("START", origintest.Password[:9])
		t.Setenv("END", origintest.Password[9:])
		built(t, origintest.Zip(t, files{"a": ""}), shell(`printf "with $START"; sleep 0.01; echo "$END"; exit 1`), files{"key": value}).fails(api.ReasonBuildFailed, "with [redacted]")
	}
}

func TestDefaultBuildUsesTheToolsThatTheImageHas(t *testing.T) {
	source := origintest.Zip(t, files{"requirements.txt": "\xff\xfea\x00\r\x00\n\x00", "package.json": "{}"})
	both := prepare.Build{Install: []string{"package.json", "requirements.txt"}}
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	built(t, source, both).fails(api.ReasonBuildFailed, "no python3 with pip")
	built(t, source, prepare.Build{}).fails(api.ReasonBuildFailed, "set spec.build.command")

	must(t, os.WriteFile(filepath.Join(bin, "python3"), []byte("#!/bin/sh\necho \"$@\""), 0o755))
	for runtime, target := range map[string]string{"": ".", api.RuntimePython: ".python_packages"} {
		both.Runtime = runtime
		got := built(t, source, both)
		got.holds(files{"requirements.txt": "a\r\n", "package.json": "{}"})
		if !strings.Contains(got.log, "--target "+target+" ") {
			t.Errorf("for the runtime %q pip was run so:\n%s", runtime, got.log)
		}
	}
}
