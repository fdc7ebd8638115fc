package project

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// makeFiles takes names, each with an optional "=" and content.
func makeFiles(t *testing.T, dir, files string) {
	for file := range strings.FieldsSeq(files) {
		name, content, _ := strings.Cut(file, "=")
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRuntime(t *testing.T) {
	for _, test := range []struct{ files, at, want, wantErr string }{
		{files: "HELLO.PY README.md", want: "python"},
		{files: "main/__init__.py package.json", want: "python"},
		{files: "main.py=#!python eslint.config.js package.json deploy.sh", want: "python"},
		{files: "package.json src/server.js build.sh", want: "node"},
		{files: "a.mjs tool.py .simmerignore=tool.py .hidden.py", want: "node"},
		{files: "main.sh helper.py", want: "exec"},
		{files: "serve=\x7fELF lib/a.py", want: "exec"},
		{files: "greet=\ufeff#!/bin/sh", want: "exec"},
		{files: "manage.py site/wsgi.py package.json", want: "python"},
		{files: "lambda_function.py tool.js", want: "python"},
		{files: "app/main.py package.json", want: "python"},
		{files: "notes/__init__.py", want: "python"},
		{files: "pyproject.toml src/shop/__init__.py", want: "python"},
		{files: "pyproject.toml package.json", want: "node"},
		{files: "hello.ts", want: "node"},
		{files: "src/index.mts", want: "node"},
		{files: "go.mod cmd/shop/main.go package.json tool.py", want: "exec"},
		{files: "go.mod index.js", want: "node"},
		{files: "Procfile app.py", want: "python"},
		{files: "Procfile Gemfile app.rb package.json app.js", want: "exec"},
		{files: "Procfile index.php", want: "exec"},
		{files: "index.php menu.js package.json", want: "exec"},
		{files: "index.php", at: "index.php", want: "exec"},
		{files: "Procfile target/shop.jar", want: "exec"},
		{files: "bootstrap=#!/bin/sh function.rb tool.py", want: "exec"},
		{files: "a.py b.js", at: "b.js", want: "node"},
		{files: "a.py b.js", wantErr: "it has a.py and b.js"},
		{files: "README.md", wantErr: "no Python, JavaScript or program"},
		{at: "missing", wantErr: "no such file or folder"},
	} {
		dir := t.TempDir()
		makeFiles(t, dir, test.files)
		got, err := Runtime(t.Context(), filepath.Join(dir, test.at))
		if got != test.want || err != nil && (test.wantErr == "" || !strings.Contains(err.Error(), test.wantErr)) {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "My Shop_v1.2")
	makeFiles(t, dir, "main.py Send_Mail.py")
	t.Chdir(dir)
	for location, want := range map[string]string{
		".": "my-shop-v1-2", "main.py": "my-shop-v1-2", "Send_Mail.py": "send-mail", "not/yet.made/": "yet-made",
		"日本": "function", "_" + strings.Repeat("a", 62) + "_b": strings.Repeat("a", 62),
	} {
		if got := Name(location); got != want {
			t.Errorf("Name(%q) = %q, want %q", location, got, want)
		}
	}
}
