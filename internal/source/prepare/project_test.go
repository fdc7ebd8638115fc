package prepare

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/spec/identity"
	"simmer.dev/simmer/internal/testutil/origintest"
)

// with returns files and more, each a name and then its content. A content that begins with -> makes a symlink.
func with(base files, more ...string) files {
	all := maps.Clone(base)
	for i := 0; i < len(more); i += 2 {
		all[more[i]] = more[i+1]
	}
	return all
}

// surveys returns a project's survey as a folder, and as an archive with a folder around it.
func surveys(t *testing.T, project files) [][]string {
	dir := fstest.MapFS{}
	for name, content := range project {
		dir[name] = &fstest.MapFile{Data: []byte(content)}
		if target, ok := strings.CutPrefix(content, "->"); ok {
			dir[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	unpacked, err := Unpacked(dir)
	if err != nil {
		t.Fatal(err)
	}
	var zip bytes.Buffer
	if err := archive.PackBelow(&zip, "shop", dir, nil); err != nil {
		t.Fatal(err)
	}
	packed, err := Packed(io.NewSectionReader(bytes.NewReader(zip.Bytes()), 0, int64(zip.Len())), archive.MaxBytes)
	if err != nil {
		t.Fatal(err)
	}
	return [][]string{unpacked.Survey(), packed.Survey()}
}

func TestPlan(t *testing.T) {
	const (
		dependsOnA = `{"dependencies": {"a": "^1.2"}}`
		pure       = "Tag: py3-none-any"
		flask      = ".python_packages/Flask-3.1.0.dist-info/WHEEL"
		pyproject  = "\ufeff[project]\r\nname = \"shop\"\r\ndependencies = [\"flask>=3,<4\"]\r\n"
	)
	installed := files{"package.json": dependsOnA, "node_modules/a/package.json": `{"version": "1.3.0"}`}
	linked := files{
		"package.json": dependsOnA, "pnpm-lock.yaml": "", "node_modules/a": "->.pnpm/a@1/node_modules/a",
		"node_modules/.pnpm/a@1/node_modules/a/package.json": `{"version": "1.3.0", "dependencies": {"b": "1"}}`,
		"node_modules/.pnpm/b@1/node_modules/b/package.json": `{"version": "1.0.0"}`,
	}
	scripted := files{"package.json": `{"main": "dist/index.js", "scripts": {"build": "tsc -p ."}, "devDependencies": {"typescript": "5"}}`}
	started := files{"index.ts": "", "yarn.lock": ""}
	starts := func(scripts string) string { return `{"devDependencies": {"a": "1"}, "scripts": {` + scripts + `}}` }
	module := files{"go.mod": "module shop", "cmd/shop/main.go": ""}
	for _, test := range []struct {
		name, runtime string
		files         files
		want          string
	}{
		{"an installed tree", "node", installed, ""},
		{"a tree that lacks a dependency", "node", with(installed, "package.json", `{"dependencies": {"a": "1", "b": "1"}}`), "package.json"},
		{"a tree with an old version", "node", with(installed, "package.json", `{"dependencies": {"a": "^2"}}`), "package.json"},
		{"a tree with a native module", "node", with(installed, "node_modules/a/build/Release/a.node", ""), "package.json"},
		{"a tree with a program for macOS", "node", with(installed, "node_modules/b/package.json", `{"os": ["darwin"]}`), "package.json"},
		{"pnpm's tree", "node", with(linked, "node_modules/.pnpm/a@1/node_modules/b", "->../../b@1/node_modules/b"), ""},
		{"pnpm's tree, less a link", "node", linked, "package.json pnpm-lock.yaml"},
		{"a workspace whose member lacks a dependency", "node", with(installed, "package.json", `{"workspaces": ["m"]}`, "m/package.json", `{"dependencies": {"c": "1"}}`), "package.json"},
		{"a tree with a cycle", "node", with(installed, "node_modules/a/package.json", `{"version": "1.2.0", "dependencies": {"a": "1"}}`), ""},
		{"yarn", "node", files{"package.json": dependsOnA, "yarn.lock": ""}, "package.json yarn.lock"},
		{"two locks", "node", files{"package.json": dependsOnA, "yarn.lock": "", "package-lock.json": ""}, "package.json"},
		{"two locks and a choice", "node", files{"package.json": `{"packageManager": "yarn@4.0.0", "dependencies": {"a": "1"}}`, "yarn.lock": "", "package-lock.json": ""}, "package.json yarn.lock"},
		{"a lock with nothing to install", "node", files{"package.json": "{}", "yarn.lock": "", "index.js": ""}, ""},

		{"a build script", "node", with(scripted, "src/index.ts", "", "dist/index.js", ""), "package.json#build"},
		{"a script's output alone", "node", with(scripted, "tsconfig.json", "", "dist/index.js", ""), ""},
		{"tsc's output, moved to the top", "node", with(scripted, "index.js", ""), ""},
		{"a tree that was built and pruned", "node", with(installed, "src/a.js", "", "dist/a.js", "",
			"package.json", `{"scripts": {"build": "rollup"}, "dependencies": {"a": "1"}, "devDependencies": {"rollup": "4"}}`), ""},
		{"a Python function's web pages", "python", with(scripted, "main.py", "", "web/a.ts", ""), ""},

		{"TypeScript", "node", files{"src/index.ts": "", "eslint.config.js": ""}, "*.ts"},
		{"TypeScript with its packages", "node", with(installed, "index.mts", ""), "*.ts"},
		{"TypeScript beside its JavaScript", "node", files{"index.ts": "", "index.js": ""}, ""},
		{"TypeScript beside a link", "node", files{"index.ts": "", "index.js": "->lib/out", "lib/out": ""}, ""},
		{"TypeScript for tools", "node", files{"hello.js": "", "vitest.config.ts": "", "a.test.ts": "", "types.d.ts": ""}, ""},
		{"TypeScript for web pages", "node", files{"index.js": "", "web/app.tsx": ""}, ""},
		{"TypeScript that start runs", "node", with(started, "package.json", starts(`"start": "PORT=1 tsx watch index.ts"`)), "*.ts"},
		{"TypeScript that start compiles", "node", with(started, "package.json", starts(`"start": "./node_modules/.bin/tsc&&node dist"`)), "*.ts package.json yarn.lock"},
		{"TypeScript that a hook compiles", "node", with(started, "package.json", starts(`"start": "node -r ts-node/register index.ts"`)), "*.ts package.json yarn.lock"},
		{"scripts that run each other", "node", with(started, "package.json", starts(`"start": "yarn a", "a": "npm run start"`)), "*.ts"},
		{"TypeScript for Deno", "exec", files{"main.ts": ""}, ""},

		{"PEP 621", "python", files{"pyproject.toml": pyproject}, "pyproject.toml"},
		{"uv", "python", files{"pyproject.toml": pyproject, "uv.lock": ""}, "pyproject.toml uv.lock"},
		{"requirements beside them", "python", files{"pyproject.toml": pyproject, "uv.lock": "", "requirements.txt": "flask"}, "requirements.txt"},
		{"requirements by a link", "python", files{"requirements.txt": "->all/live.txt", "all/live.txt": "flask"}, "requirements.txt"},
		{"Poetry", "python", files{"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.9'\nflask = '^3'"}, "pyproject.toml"},
		{"Poetry with only Python", "python", files{"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.9'"}, ""},
		{"settings for tools", "python", files{"pyproject.toml": "[tool.ruff]\nline-length = 100\n[project]\nname = 'a'\ndependencies = []"}, ""},
		{"settings with a slip", "python", files{"pyproject.toml": "[tool.ruff"}, ""},
		{"endless nesting", "python", files{"pyproject.toml": "dependencies = " + strings.Repeat("{a=", 10_000)}, "pyproject.toml"},
		{"a src layout", "python", files{"pyproject.toml": "[project]\nname = 'a'\n[build-system]\nrequires = []", "src/a/__init__.py": ""}, "pyproject.toml"},
		{"installed packages", "python", files{"requirements.txt": "flask==3.1  # Ours", flask: pure}, ""},
		{"installed packages for a pyproject", "python", files{"pyproject.toml": pyproject, flask: pure}, ""},
		{"installed packages that the lock disowns", "python", files{"pyproject.toml": pyproject, flask: pure, "uv.lock": "name = \"flask\"\nversion = \"3.1.1\""}, "pyproject.toml uv.lock"},
		{"a lock with stray spaces", "python", files{"pyproject.toml": pyproject, flask: pure, "uv.lock": "name = \"flask\" \r\n\r\nversion = \"3.1.1\" "}, "pyproject.toml uv.lock"},
		{"an old package", "python", files{"requirements.txt": "flask>3.1.0", flask: pure}, "requirements.txt"},
		{"a package with extras", "python", files{"requirements.txt": "flask[async]", flask: pure}, "requirements.txt"},
		{"a package for macOS", "python", files{"requirements.txt": "flask", flask: "Tag: cp313-cp313-macosx_11_0_arm64"}, "requirements.txt"},
		{"packages that Fission's image would not find", "", files{"requirements.txt": "flask", flask: pure}, "requirements.txt"},

		{"Go", "exec", with(module, "deploy.sh", "#!/bin/sh"), "go.mod"},
		{"Go beside its binary", "exec", with(module, "shop", "\x7fELF and so on"), ""},
		{"Go beside a script that is the function", "exec", with(module, "main.sh", ""), ""},
		{"Go for Fission's builder", "", module, ""},
	} {
		for _, survey := range surveys(t, test.files) {
			if got := strings.Join(Plan(survey, test.runtime, false), " "); got != test.want {
				t.Errorf("%s: the steps are %q, want %q", test.name, got, test.want)
			}
		}
	}
	if got := Plan(surveys(t, installed)[0], "node", true); len(got) != 1 {
		t.Errorf("a build with an image has the steps %q, and would look for a program named build", got)
	}
}

func TestRevisionThatWasNotBuiltStaysSo(t *testing.T) {
	function := &v1alpha1.Function{Spec: v1alpha1.FunctionSpec{Source: v1alpha1.Source{
		Files: files{"main.py": "", "pyproject.toml": "[project]\ndependencies = ['flask']"},
	}}}
	if !NeededFor(function) {
		t.Error("a new Function is not built")
	}
	function.Status.LatestRevision = identity.Name(identity.Of(function))
	function.Spec.Scaling.MinInstances = 2
	if NeededFor(function) {
		t.Error("a Function that runs as it is would be built")
	}
	function.Spec.Source.Files["main.py"] = "new"
	if !NeededFor(function) {
		t.Error("new code is not built")
	}
}

func TestInlineArchiveWithEndlessNamesIsLeftToTheBuilder(t *testing.T) {
	for count, want := range map[int]bool{10: false, 2000: true} {
		project := origintest.Files{"index.js": ""}
		for i := range count {
			project[fmt.Sprintf("tests/%0200d.ts", i)] = ""
		}
		if got := Needed(&v1alpha1.FunctionSpec{Source: v1alpha1.Source{Archive: origintest.TarGzip(t, project)}}); got != want {
			t.Errorf("with %d files, Needed is %v", count, got)
		}
	}
}
