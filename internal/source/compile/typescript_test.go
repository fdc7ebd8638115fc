//go:build unix

package compile

import (
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/origintest"
)

type files = origintest.Files

func compiled(t *testing.T, project files) (dir string, err error) {
	t.Helper()
	dir = origintest.Write(t, filepath.Join(t.TempDir(), "my café"), project)
	found, err := prepare.Unpacked(os.DirFS(dir))
	if err != nil {
		t.Fatal(err)
	}
	return dir, Folder{Dir: dir, Env: os.Environ(), Log: io.Discard}.JavaScript(t.Context(), found, found.Survey(), "npm")
}

func node(t *testing.T, project files, args ...string) string {
	t.Helper()
	dir, err := compiled(t, project)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(origintest.Installed("bin/node18"), args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if len(out) == 0 {
		t.Fatalf("%s said nothing: %v", cmd, err)
	}
	return strings.TrimSpace(string(out))
}

func TestTwinsRunAsTheirSourcesMean(t *testing.T) {
	t.Parallel()
	project := files{
		"tsconfig.json": "\ufeff" + `{"compilerOptions": {"baseUrl": ".", "paths": {"@/*": ["lib/*"]}, "jsxFactory": "h"}}`,
		"index.ts": "\ufeff" + strings.ReplaceAll(`import { a } from "./lib/a";
import { a as again } from "./lib/a.js";
import { b } from "./lib/b.ts";
import c from "@/c";
import { d } from "lib/d";
import { e } from "./lib/e.cjs";
import { plain } from "./lib/plain";
import { port } from "./db.config";
import data from "./data.json";
import more from "./lib/é.json" with { type: "json" };
import inner from "pkg/inner";
import { Shape } from "./lib/shape";
import { sep } from "node:path";
const twice = (method: any) => function (this: any) { return 2 * method.call(this); };
class Counter { constructor(private n: number) {} @twice count() { return this.n; } }
const shape: Shape = 'from "./lib/shape"';
import("./lib/f.mjs").then(({ f }) => console.log(a === again, b, c, d, e, f, plain, port, data.n, more.n, inner, sep, new Counter(2).count(), shape));
`, "\n", "\r\n"),
		"lib/a.ts":                  `export const a = {};`,
		"lib/b.ts":                  `export * from "./deep/b";`,
		"lib/deep/b.ts":             `const enum E { B = "b" } export const b = E.B;`,
		"lib/c/index.ts":            `export default "c";`,
		"lib/d.tsx":                 `const h = (tag: string) => tag; export const d = <d />;`,
		"lib/e.cts":                 `export const e: string = typeof __dirname;`,
		"lib/f.mts":                 `export const f = await Promise.resolve("f");`,
		"lib/plain/package.json":    `{"type": "commonjs"}`,
		"lib/plain/index.js":        `exports.plain = "plain";`,
		"lib/shape.d.ts":            `export type Shape = string;`,
		"lib/é.json":                `{"n": 2}`,
		"db.config.ts":              `export const port = 5432;`,
		"vite.config.ts":            `it is not read`,
		"data.json":                 "\ufeff" + `{"n": 1}`,
		"node_modules/pkg/inner.js": `module.exports = "inner";`,
	}
	for _, manifest := range []string{`{}`, `{"type": "module"}`, `{"type": "commonjs"}`} {
		project := maps.Clone(project)
		project["package.json"] = manifest
		if got, want := node(t, project, "index.js"), `true b c d string f plain 5432 1 2 inner / 4 from "./lib/shape"`; got != want {
			t.Errorf("with %s, got %s, want %s", manifest, got, want)
		}
	}
}

func TestPackageOfNoTypeIsCommonJSUnlessItCannotBe(t *testing.T) {
	t.Parallel()
	if got := node(t, files{"index.ts": `console.log(require("./a").a, require.main === module)`, "a.ts": `export const a: number = 1`}, "index.js"); got != "1 true" {
		t.Errorf("got %s", got)
	}
	for _, code := range []string{`await 0; export {}`, `console.log(import.meta.url)`} {
		dir, err := compiled(t, files{"index.ts": code, "a.ts": `export const a = 1`})
		if twin, _ := os.ReadFile(filepath.Join(dir, "a.js")); err != nil || !strings.Contains(string(twin), "export {") {
			t.Errorf("beside %s, got %v and:\n%s", code, err, twin)
		}
	}
}

func TestTraceNamesTheSource(t *testing.T) {
	t.Parallel()
	got := node(t, origintest.TypeScript, "--enable-source-maps", "-e", `import("./src/index.js").then((m) => m.default({ request: { query: {} } }))`)
	if !strings.Contains(got, "src/lib/greet.ts:4:") || !strings.Contains(got, "src/index.ts:2:") {
		t.Errorf("the trace is:\n%s", got)
	}
}

func TestJavaScriptThatCameWithTheSourceIsKept(t *testing.T) {
	t.Parallel()
	if got := node(t, files{"index.ts": `import "./a"`, "a.ts": `console.log("new")`, "a.js": `console.log("kept")`}, "index.js"); got != "kept" {
		t.Errorf("got %s", got)
	}
}

func TestScriptThatOnlyChecksLeavesTheCompilingToUs(t *testing.T) {
	t.Parallel()
	if got := node(t, files{"package.json": `{"scripts": {"build": "true"}}`, "index.ts": `console.log(1 as number)`}, "index.js"); got != "1" {
		t.Errorf("got %s", got)
	}
}

func TestDecoratorMetadataIsRefusedHoweverItIsAskedFor(t *testing.T) {
	t.Parallel()
	const on = `{"compilerOptions": {"outDir": "./dist", "experimentalDecorators": true, "emitDecoratorMetadata": true}}`
	for config, refused := range map[string]bool{
		on: true,
		"\xff\xfe" + strings.Join(strings.Split(on, ""), "\x00") + "\x00": true,
		`{"extends": "./base"}`: true,
		`{"extends": "./base.json", "compilerOptions": {"emitDecoratorMetadata": false}}`:                   false,
		"{\"compilerOptions\": {\"experimentalDecorators\": true, /*\n\"emitDecoratorMetadata\": true */}}": false,
	} {
		_, err := compiled(t, files{"tsconfig.json": config, "base.json": on, "index.ts": `@((c: any) => c) class A {}`})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "only tsc can emitDecoratorMetadata") {
			t.Errorf("with %q, got %v", config, err)
		}
	}
}

func TestFaultIsNamed(t *testing.T) {
	t.Parallel()
	for want, project := range map[string]files{
		"lib/a.ts:2:9: Unexpected": {"index.ts": `import "./lib/a"`, "lib/a.ts": "\nlet a = ;"},
		"index.ts:1:1: Top-level":  {"package.json": `{"type": "commonjs"}`, "index.ts": `await 0; export {}`},
	} {
		if _, err := compiled(t, project); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
