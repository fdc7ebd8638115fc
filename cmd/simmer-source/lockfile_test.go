package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/origintest"
)

func TestLockFileIsObeyedOrRefused(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	must(t, os.WriteFile(filepath.Join(bin, "npm"), []byte("#!/bin/sh\necho \"ran $1\""), 0o755))
	with := func(name, content string) run {
		return built(t, origintest.Zip(t, files{"package.json": "{}", name: content}), prepare.Build{Install: []string{"package.json"}})
	}
	for name, want := range map[string]string{"index.js": "ran install", "package-lock.json": "ran ci", "npm-shrinkwrap.json": "ran ci"} {
		if got := with(name, "\ufeff{}").log; !strings.Contains(got, want) {
			t.Errorf("with %s the log lacks %q:\n%s", name, want, got)
		}
	}
	// Prettier changes the quotes.
	quoted := files{"package.json": "{}", "pnpm-lock.yaml": `lockfileVersion: "6.0"`}
	built(t, origintest.Zip(t, quoted), prepare.Build{Install: []string{"package.json", "pnpm-lock.yaml"}}).logs("pnpm@8")
	for _, content := range []string{"{\"author\": \"Ren\xe9\"}", "{\x00}\x00", "\xff\xfe{\x00}"} {
		if got := with("package-lock.json", content).log; !strings.Contains(got, "ran ci") {
			t.Errorf("the lock file %q is not left for npm ci to judge:\n%s", content, got)
		}
	}
}
