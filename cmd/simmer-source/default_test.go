package main

import (
	"bytes"
	"io"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/origintest"
)

const (
	callNode   = `console.log(require(process.cwd())())`
	callPython = `import sys; sys.path.insert(1, ".python_packages"); import main; print(main.main())`
)

// serveTools returns a new index, and keeps the builds of a test to it and to a home of their own.
func serveTools(t *testing.T) (*origintest.ToolIndex, string) {
	index := origintest.NewToolIndex(t)
	server := httptest.NewServer(index)
	t.Cleanup(server.Close)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("npm_config_update_notifier", "false")
	t.Setenv("NODE_ENV", "production") // As many images have it.
	// The usual images have no uv, and this one has pip.
	t.Setenv("PATH", origintest.Installed("python-apps/bin")+":"+strings.ReplaceAll(os.Getenv("PATH"), origintest.Installed("bin")+":", ""))
	return index, server.URL
}

// builtByDefault builds a folder as the builder would for a pool of that runtime, less the names in leftOut.
func builtByDefault(t *testing.T, dir, runtime string, leftOut ...string) run {
	var packed bytes.Buffer
	must(t, archive.Pack(&packed, os.DirFS(dir), func(name string, _ fs.DirEntry) bool { return slices.Contains(append(leftOut, ".venv"), name) }))
	project, err := prepare.Packed(io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len())), archive.MaxBytes)
	must(t, err)
	return built(t, packed.Bytes(), prepare.Build{Install: prepare.Plan(project.Survey(), runtime, true), Runtime: runtime})
}

// says runs a command in the build's result, and returns that folder.
func (r run) says(want string, command ...string) string {
	r.Helper()
	r.content()
	dir := filepath.Join(r.TempDir(), "result")
	must(r.T, archive.UnpackFile(r.Context(), dir, r.Path, func(fs.FS) bool { return true }))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != want {
		r.Errorf("the result says %q (%v), want %q; its log:\n%s", out, err, want, r.log)
	}
	return dir
}

func (r run) logs(want string) run {
	r.Helper()
	if !strings.Contains(r.log, want) {
		r.Errorf("the log lacks %q:\n%s", want, r.log)
	}
	return r
}

func TestBuildInstallsWhatIsLocked(t *testing.T) {
	index, url := serveTools(t)
	projects := map[string]string{}
	// The end-to-end tests have pnpm with a script, and the others without.
	for _, manager := range []string{origintest.UV, origintest.NPM, origintest.Yarn, origintest.YarnBerry} {
		projects[manager] = origintest.Locked(t, manager, url, true)
	}
	index.Release("dial", "1.1.0")
	for manager, dir := range projects {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			if manager != origintest.UV {
				builtByDefault(t, dir, api.RuntimeNode, "node_modules").says("dial 1.0.0", "node", "-e", callNode)
				return
			}
			result := builtByDefault(t, dir, api.RuntimePython).logs("uv>=").says("dial 1.0.0", "python3", "-B", "-c", callPython)
			// The fifth byte says whether bytecode is checked by hash, and so outlives packing.
			compiled, _ := filepath.Glob(filepath.Join(result, ".python_packages/__pycache__/dial.*.pyc"))
			if code, err := os.ReadFile(strings.Join(compiled, "")); err != nil || code[4]&1 == 0 {
				t.Errorf("the bytecode %q would be compiled again at each cold start (%v)", compiled, err)
			}
			pyproject, err := os.ReadFile(filepath.Join(dir, "pyproject.toml"))
			must(t, err)
			origintest.Write(t, dir, files{"pyproject.toml": strings.Replace(string(pyproject), "dial>=1", "dial>=1.1", 1)})
			builtByDefault(t, dir, api.RuntimePython).fails(api.ReasonBuildFailed, "uv lock")
		})
	}
}

func TestBuildTakesAPyproject(t *testing.T) {
	index, url := serveTools(t)
	index.Release("dial", "1.1.0")
	index.Release("dial", "2.0.0")
	t.Setenv("PIP_INDEX_URL", url+"/simple/")
	const (
		main   = "import dial\ndef main(): return dial.version"
		poetry = "[tool.poetry.dependencies]\npython = '^3.9'\ndial = '^1.0'\nmissing = {version = '1', optional = true}"
		// A backend of the project's own, since the index has none.
		backend = `import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(folder + "/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.write("src/shop/__init__.py", "shop/__init__.py")
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: shop\nVersion: 1\nRequires-Dist: dial<1.1")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr("shop-1.dist-info/RECORD", "shop/__init__.py,,\nshop-1.dist-info/METADATA,,\nshop-1.dist-info/WHEEL,,\nshop-1.dist-info/RECORD,,")
    return "shop-1-py3-none-any.whl"`
	)
	layout := func(more string) files {
		return files{
			"main.py": "from shop import main", "src/shop/__init__.py": main, "backend.py": backend,
			"pyproject.toml": "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['dial<1.1']\n" +
				"[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n" + more,
		}
	}
	for name, test := range map[string]struct {
		files files
		want  string
	}{
		"PEP 621":            {files{"main.py": main, "pyproject.toml": "\ufeff[project]\r\ndependencies = ['dial<2']\r\n"}, "1.1.0"},
		"Poetry":             {files{"main.py": main, "pyproject.toml": poetry}, "1.1.0"},
		"Poetry with a lock": {files{"main.py": main, "pyproject.toml": poetry, "poetry.lock": "[[package]]\nname = \"dial\"\nversion = \"1.0.0\""}, "1.0.0"},
		"only an extra":      {files{"main.py": "def main(): return 0", "pyproject.toml": "[tool.poetry.dependencies]\nmissing = {version = '1', optional = true}"}, "0"},
		"a src layout":       {layout(""), "1.0.0"},
		"uv's src layout":    {layout("[[tool.uv.index]]\ndefault = true\nurl = '" + url + "/simple/'"), "1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			builtByDefault(t, origintest.Write(t, t.TempDir(), test.files), api.RuntimePython).says(test.want, "python3", "-c", callPython)
		})
	}
}

func TestPythonPackagesAreKeptOnlyIfTheyFit(t *testing.T) {
	_, url := serveTools(t)
	t.Setenv("PIP_INDEX_URL", url+"/simple/")
	project := func(requirement, tag string) string {
		const info = ".python_packages/dial-1.0.0.dist-info/"
		return origintest.Write(t, t.TempDir(), files{
			"main.py": "import dial\ndef main(): return dial.version", "requirements.txt": requirement, ".python_packages/dial.py": "version = 'vendored'",
			info + "METADATA": "Metadata-Version: 2.1\nName: dial\nVersion: 1.0.0\n", info + "WHEEL": "Tag: " + tag,
		})
	}
	builtByDefault(t, project("dial~=1.0; os_name == 'posix'", "py3-none-any"), api.RuntimePython).says("vendored", "python3", "-c", callPython)
	builtByDefault(t, project("dial", "cp313-cp313-win_amd64"), api.RuntimePython).logs("dial-1.0.0 is not made for this image").says("1.0.0", "python3", "-c", callPython)
}

func TestNodeModulesAreKeptOnlyIfTheyFit(t *testing.T) {
	_, url := serveTools(t)
	dir := origintest.Locked(t, origintest.PNPM, url, false)
	const store = "node_modules/.pnpm/node_modules/"
	origintest.Write(t, dir, files{store + "crc-darwin-arm64/crc.node": "Mach-O", store + "crc-linux-gnu/crc.node": origintest.NodeModule(t)})
	builtByDefault(t, dir, api.RuntimeNode).logs("used as it is").says("dial 1.0.0 and linter", "node", "-e", callNode)
	builtByDefault(t, dir, api.RuntimeNode, path.Join(store, "crc-linux-gnu")).logs("crc is not made for this image").says("dial 1.0.0", "node", "-e", callNode)
}

func TestPruningLeavesAWorkspacesMembersTheirPackages(t *testing.T) {
	_, url := serveTools(t)
	dir := origintest.Write(t, t.TempDir(), files{
		".npmrc": "registry=" + url + "/npm/", "pnpm-workspace.yaml": "packages: [api]",
		"package.json":     `{"main": "api/index.js", "scripts": {"build": "true"}, "devDependencies": {"linter": "1"}}`,
		"api/package.json": `{"name": "api", "dependencies": {"dial": "1"}}`, "api/index.js": `module.exports = () => require("dial").version`,
	})
	origintest.Run(t, dir, origintest.PNPM, "install", "--lockfile-only")
	// This image has its own pnpm.
	bin := t.TempDir()
	must(t, os.Symlink(origintest.Installed("build-tools/pnpm/bin/pnpm.cjs"), filepath.Join(bin, "pnpm")))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	built := builtByDefault(t, dir, api.RuntimeNode)
	built.says("1.0.0", "node", "-e", callNode)
	if strings.Contains(built.log, "pnpm@") {
		t.Errorf("another pnpm was fetched:\n%s", built.log)
	}
}

func TestBuildScriptCompilesWithTSC(t *testing.T) {
	_, url := serveTools(t)
	dir := origintest.Write(t, t.TempDir(), files{
		".npmrc":        "registry=" + url + "/npm/",
		"package.json":  `{"main": "dist/index.js", "scripts": {"build": "tsc"}, "devDependencies": {"typescript": "5"}}`,
		"tsconfig.json": `{"compilerOptions": {"outDir": "dist", "module": "commonjs", "lib": ["es5"], "skipLibCheck": true}}`,
		"src/index.ts":  `export = (): string => "new";`,
		"dist/index.js": `module.exports = () => "stale";`,
	})
	result := builtByDefault(t, dir, api.RuntimeNode).says("new", "node", "-e", callNode)
	for _, name := range []string{"node_modules/typescript", "src/index.js"} {
		if _, err := os.Stat(filepath.Join(result, name)); err == nil {
			t.Errorf("the result has %s", name)
		}
	}
	t.Setenv("SIMMER_BUILD_SCRIPT", "")
	builtByDefault(t, dir, api.RuntimeNode).says("stale", "node", "-e", callNode)
}

func TestDevDependencyThatTheStartScriptRunsIsKept(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	const npm = `#!/bin/sh
case $1 in
install) mkdir -p node_modules/typescript && echo '{"bin": {"tsc": "tsc"}}' >node_modules/typescript/package.json ;;
run) touch out.js ;;
esac`
	must(t, os.WriteFile(filepath.Join(bin, "npm"), []byte(npm), 0o755))
	for scripts, want := range map[string]string{
		`"build": "tsc", "start": "node out.js"`:                              "npm prune",
		`"build": "tsc", "start": "tsx out.js"`:                               "npm prune",
		`"build": "tsc", "start": "tsx index.ts"`:                             "the start script runs tsx",
		`"build": "tsc", "start": "node out.js", "prestart": "npm run build"`: "the start script runs typescript",
		`"build": "tsc", "start": "nest start", "start:prod": "tsx index.ts"`: "the start script runs tsx",
		`"start": "tsc && node out.js"`:                                       "the start script runs typescript",
	} {
		project := files{"index.ts": "", "package.json": `{"devDependencies": {"typescript": "5", "tsx": "4"}, "scripts": {` + scripts + `}}`}
		builtByDefault(t, origintest.Write(t, t.TempDir(), project), api.RuntimeNode).logs(want).content()
	}
	t.Setenv("SIMMER_BUILD_SCRIPT", "compile")
	builtByDefault(t, origintest.Write(t, t.TempDir(), files{"index.ts": "", "package.json": "{}"}), api.RuntimeNode).logs("npm run compile").content()
}

func TestImageWithNoToolsCompilesTypeScriptAndNotGo(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	builtByDefault(t, origintest.Write(t, t.TempDir(), origintest.TypeScript), api.RuntimeNode).logs("compiled TypeScript").content()
	built(t, []byte("export default (): number => 1"), prepare.Build{FileName: "hello.ts", Install: []string{"*.ts"}}).logs("from hello.ts").content()
	builtByDefault(t, origintest.Write(t, t.TempDir(), origintest.GoServer), api.RuntimeExec).fails(api.ReasonBuildFailed, "the image has no Go")
}
