package origintest

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// The package managers with which Locked makes projects.
const (
	UV        = "uv"
	NPM       = "npm"
	PNPM      = "pnpm"
	Yarn      = "yarn"
	YarnBerry = "yarn-berry"
)

// Locked makes a project with a real package manager, from the ToolIndex at index, and leaves its
// packages installed. Its function says "dial VERSION", and adds "and linter" if it can import
// that dev dependency. With a script, the function is the work of a build script that needs linter.
func Locked(t testing.TB, manager, index string, script bool) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "shop")
	if manager == UV {
		Write(t, dir, Files{
			"main.py": "import importlib.util, dial\ndef main():\n    return f'dial {dial.version}' + ' and linter' * bool(importlib.util.find_spec('linter'))\n",
		})
		Run(t, dir, UV, "init", "--bare", "--python", ">=3.9")
		Run(t, dir, UV, "add", "--default-index", index+"/simple/", "dial>=1")
		Run(t, dir, UV, "add", "--dev", "linter")
		return dir
	}
	const function = `const has = (name) => { try { return require(name); } catch {} };
module.exports = () => "dial " + require("dial").version + (has("linter") ? " and linter" : "");`
	files, settings := Files{"index.js": function}, ""
	if script {
		files = Files{"function.txt": function, "build.js": `require("linter"); require("fs").copyFileSync("function.txt", "index.js");`}
		settings = `"scripts": {"build": "node build.js"}, `
	}
	address, err := url.Parse(index)
	must(t, err)
	if manager == YarnBerry {
		settings += `"packageManager": "yarn@4.19.0", `
		files[".yarnrc.yml"] = fmt.Sprintf("npmRegistryServer: \"%s/npm\"\nunsafeHttpWhitelist: [%q]\n", index, address.Hostname())
	} else {
		files[".npmrc"] = "registry=" + index + "/npm/\n"
	}
	files["package.json"] = `{"name": "shop", "main": "index.js", ` + settings + `"dependencies": {"dial": "^1.0.0"}, "devDependencies": {"linter": "^1.0.0"}}`
	Run(t, Write(t, dir, files), manager, "install")
	return dir
}

// Run runs a package manager in dir, with a home and caches of its own.
func Run(t testing.TB, dir, manager string, args ...string) {
	t.Helper()
	command := map[string][]string{
		UV: {Installed("bin/uv")}, NPM: {"npm", "--no-audit", "--no-update-notifier"},
		PNPM:      {"node", Installed("build-tools/pnpm/bin/pnpm.cjs")},
		Yarn:      {"node", Installed("build-tools/yarn/bin/yarn.js")},
		YarnBerry: {"node", Installed("build-tools/yarnpkg-cli-dist/bin/yarn.js")},
	}[manager]
	cmd := exec.Command(command[0], slices.Concat(command[1:], args)...)
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(),
		"UV_PYTHON_DOWNLOADS=never", "YARN_ENABLE_TELEMETRY=0", "npm_config_update_notifier=false",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// TypeScript is a project of ES modules that uses what only a compiler can. Its function greets
// the query's name, and with none throws at line 4 of src/lib/greet.ts.
var TypeScript = Files{
	"package.json":  `{"type": "module"}`,
	"tsconfig.json": "{\n  // As tsc --init writes it.\n  \"compilerOptions\": {\"paths\": {\"@/*\": [\"./src/*\"]}},\n}",
	"src/index.ts": `import { greet } from "@/lib/greet";
export default ({ request }: { request: any }) => greet(request.query.name);
`,
	"src/lib/greet.ts": `enum Word { Hello = "Hello" }
type Name = string | undefined;
export function greet(name: Name): string {
  if (!name) throw new Error("no one to greet");
  return ` + "`${Word.Hello}, ${name}!`" + `;
}
`,
}

// GoServer is a module whose only main package is under cmd, and greets the query's name from a template on the disk.
var GoServer = Files{
	"go.mod":               "module example.com/shop\n\ngo 1.24\n",
	"templates/hello.html": "Hello, {{.}}!",
	"cmd/shop/main.go": `package main

import (
	"html/template"
	"net/http"
	"net/http/cgi"
	"os"
)

func main() {
	page := template.Must(template.ParseFiles("templates/hello.html"))
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { page.Execute(w, r.FormValue("name")) })
	if os.Getenv("GATEWAY_INTERFACE") != "" {
		cgi.Serve(nil)
		return
	}
	http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil)
}
`,
}
