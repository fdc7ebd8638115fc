package runtimes_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
)

const (
	pyOK    = "def main():\n    return 'ok'\n"
	pyWrong = "raise RuntimeError('the wrong file')\n"
	jsOK    = "module.exports = async () => 'ok';\n"
	esmOK   = "export default async () => 'ok';\n"
	jsWrong = "throw new Error('the wrong file');\n"
)

type loadCase struct {
	handler string
	source  files
}

func testLoads(t *testing.T, img image, cases map[string]loadCase) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			serve(t, img, c.source, message{"handler": c.handler}).get("/").isOK()
		})
	}
}

func TestPythonFindsTheHandler(t *testing.T) {
	const greet = "def greet():\n    return 'ok'\n"
	testLoads(t, plain, map[string]loadCase{
		"only file":           {"", files{"hello-world.py": pyOK, "._hello-world.py": "\x00", "README.md": ""}},
		"main among others":   {"", files{"main.py": pyOK, "app.py": pyWrong}},
		"usual name":          {"", files{"handler.py": pyOK, "util.py": pyWrong}},
		"module and function": {"hello.greet", files{"hello.py": greet, "main.py": pyWrong}},
		"function before src": {"greet", files{"app.py": greet, "src/greet.py": pyWrong}},
		"with a colon":        {"hello:greet", files{"hello.py": greet}},
		"package":             {"pkg.mod.fn", files{"pkg/mod.py": "from .impl import greet as fn", "pkg/impl.py": greet}},
		"module":              {"hello", files{"hello.py": pyOK, "main.py": pyWrong}},
		"file":                {"src/hello.py", files{"src/hello.py": pyOK}},
		"function in main":    {"greet", files{"main.py": greet, "greet.py": pyWrong}},
		"Fission's default":   {"main.main", files{"hello.py": pyOK}},
		"no extension":        {"anything.greet", files{"archive": greet}},
		"upper case":          {"", files{"HELLO.PY": pyOK}},
		"dots in the name":    {"", files{"hello.v2.py": pyOK}},
		"BOM and CRLF":        {"", files{"héllo 日本.py": "\ufeff" + strings.ReplaceAll(pyOK, "\n", "\r\n")}},
		"coding line":         {"", files{"f.py": "# coding: latin-1\ndef main(): return 'ok' * ('\xe9' == '\\u00e9')"}},
		"default argument":    {"", files{"f.py": "def main(text='ok'): return text"}},
		"decorated": {"", files{"f.py": `import functools
def supply(f): return functools.wraps(f)(lambda context: f(context, 'ok'))
def forward(f): return functools.wraps(f)(lambda *args: f(*args))
@forward
def inner(context, text): return text
main = supply(inner)`}},
	})
}

func TestPythonNamesNeverClash(t *testing.T) {
	const usesJSON = "import json, http.client\nasync def main(): return json.loads('\"ok\"')"
	testLoads(t, flask, map[string]loadCase{
		"imported module":  {"", files{"json.py": usesJSON}},
		"standard package": {"http.api.main", files{"http/__init__.py": "", "http/api.py": usesJSON}},
		"unimported":       {"test.main", files{"test.py": usesJSON, "asyncio.py": pyWrong}},
		"image's package":  {"", files{"flask.py": "import flask\napp = flask.Flask(__name__)\napp.get('/')(lambda: 'ok')"}},
		"__main__":         {"", files{"__main__.py": pyOK + "if __name__ == '__main__': exit(1)"}},
		"loader's modules": {"", files{
			"main.py":   "import server, context\ndef main(): return server.O + context.K",
			"server.py": "O = 'o'", "context.py": "K = 'k'",
		}},
	})
}

func TestPythonWarnsOfAModuleThatItCannotImport(t *testing.T) {
	t.Parallel()
	contains(t, "the log", serve(t, plain, files{"main.py": pyOK, "time.py": pyWrong}, nil).log(), "rename time.py")
}

func TestNodeFindsTheHandler(t *testing.T) {
	const greet = "exports.greet = function () { return this.text }; exports.text = 'ok';"
	testLoads(t, node, map[string]loadCase{
		"only file":        {"", files{"server.js": jsOK, "._server.js": "\x00", "README.md": ""}},
		"index":            {"", files{"index.mjs": esmOK, "app.js": jsWrong}},
		"usual name":       {"", files{"handler.js": "exports.handler = () => 'ok'", "util.js": jsWrong}},
		"package.json":     {"", files{"package.json": "\ufeff" + `{"main": "./lib/f", "type": "module"}`, "lib/f.js": esmOK, "index.js": jsWrong}},
		"file and export":  {"hello.greet", files{"hello.js": greet, "index.js": jsWrong}},
		"module's export":  {"lib.hello.greet", files{"lib/hello.mjs": "export const greet = () => 'ok'"}},
		"bare file":        {"http", files{"http.cjs": "require('http').createServer;" + jsOK, "index.js": jsWrong}},
		"file":             {"hello.js", files{"hello.js": jsOK, "index.js": jsWrong}},
		"bare export":      {"greet", files{"hello.js": greet}},
		"no extension":     {"", files{"archive": esmOK}},
		"upper case":       {"", files{"HELLO.JS": esmOK}},
		"transpiled":       {"", files{"f.js": "exports.__esModule = true; exports.default = () => 'ok' // import"}},
		"BOM and #!":       {"", files{"f.js": "\ufeff#!/usr/bin/env node\n" + esmOK}},
		"BOM and CRLF":     {"", files{"héllo #1.js": "\ufeff// A comment.\r\n" + esmOK}},
		"mixed, all in js": {"", files{"index.js": "import o from './o.js'; import k from './k.js'; export default () => o + k", "o.js": "export default await 'o'", "k.js": "module.exports = 'k'"}},
	})
}

func TestNodeFindsTheImagesModules(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	write(t, root, files{
		"app/node_modules/@team/a/package.json": `{"name": "@team/a", "main": "a.js"}`,
		"app/node_modules/@team/a/a.js":         "module.exports = 'a'",
		"path/b/package.json":                   `{"name": "b", "exports": {"import": "./b.mjs", "require": "./b.cjs"}}`,
		"path/b/b.mjs":                          "export default 'import'",
		"path/b/b.cjs":                          "module.exports = 'require'",
		"path/own.js":                           jsWrong,
		"home/.node_modules/c.js":               "module.exports = 'c'",
	})
	img := node
	img.workDir = filepath.Join(root, "app")
	img.env = []string{"NODE_PATH=" + filepath.Join(root, "path"), "HOME=" + filepath.Join(root, "home")}
	for want, source := range map[string]string{
		"a,require,c,own": "module.exports = () => ['@team/a', 'b', 'c', 'own'].map(require).join()",
		"a,import,c,own":  "import a from '@team/a'; import b from 'b'; import c from 'c'; import own from 'own'; export default () => [a, b, c, own].join()",
		"import":          "module.exports = async () => (await import('b')).default",
	} {
		serve(t, img, files{"f.js": source, "node_modules/own/index.js": "module.exports = 'own'"}, nil).get("/").is(200, want)
	}
}

func TestFailedLoadNamesTheCauseAndTheRemedy(t *testing.T) {
	t.Parallel()
	const (
		syntax, handler = api.ReasonSyntaxError, api.ReasonHandlerNotFound
		module, failed  = api.ReasonModuleNotFound, api.ReasonLoadFailed
	)
	for name, c := range map[string]loadFailure{
		"Python 2":         {flask, "", files{"hello.py": "def main():\n    print 'secret'\n"}, syntax, "hello.py:2|print(...)", "print 'secret'"},
		"imported syntax":  {plain, "", files{"main.py": "import lib.a", "lib/a.py": "\n\nsecret = = 1"}, syntax, "lib/a.py:3", "secret = = 1"},
		"Windows-1252":     {plain, "", files{"f.py": "\nx = 'caf\xe9'"}, syntax, "f.py:2|UTF-8", "0xe9"},
		"UTF-16":           {plain, "", files{"f.py": "\xff\xfex\x00"}, syntax, "UTF-8", "null bytes"},
		"missing module":   {plain, "", files{"f.py": "\nimport flask"}, module, "f.py:2|'flask'|install it", "No module named"},
		"sys.exit":         {plain, "", files{"f.py": "import sys\nsys.exit('secret')"}, failed, "f.py:2|exits|__main__", "secret"},
		"long exception":   {plain, "", files{"f.py": "raise KeyError('é' * 9000 + 'secret')"}, failed, "f.py:1|KeyError", "secret"},
		"no main":          {plain, "", files{"f.py": "def greet(): pass"}, handler, "f.py|'main'|f.FUNCTION", "greet"},
		"no such module":   {plain, "helo.main", files{"hello.py": pyOK, "util.py": ""}, handler, "'helo.main'", "hello.py"},
		"ambiguous":        {plain, "", files{"app.py": pyOK, "index.py": pyOK}, handler, "several|set the handler", "app.py, index.py"},
		"ASGI":             {plain, "", files{"f.py": "async def app(scope, receive, send): pass"}, module, "ASGI|list uvicorn", ""},
		"no WebSocket":     {plain, "", files{"f.py": "def main(ws, clients): pass"}, module, "simple-websocket|install it", ""},
		"CJS syntax":       {node, "", files{"f.js": "\nconst secret = = 1"}, syntax, "f.js:2", "secret = = 1"},
		"ESM syntax":       {node, "", files{"é f.js": esmOK + "\nconst secret = = 1"}, syntax, "é f.js:3", "secret = = 1"},
		"imported ESM":     {node, "", files{"index.mjs": "import './lib/a.mjs'", "lib/a.mjs": "\nsecret(;"}, syntax, "lib/a.mjs:2", "secret(;"},
		"missing export":   {node, "", files{"f.mjs": "\nimport {secret} from 'fs'"}, syntax, "f.mjs:2", "secret"},
		"bad package.json": {node, "", files{"f.js": jsOK, "package.json": "{secret"}, syntax, "package.json is not valid JSON", "JSON"},
		"JSON.parse":       {node, "", files{"f.js": "\nJSON.parse('secret')"}, failed, "f.js:2|SyntaxError", "JSON"},
		"UTF-16 script":    {node, "", files{"f.js": "\xff\xfex\x00"}, syntax, "f.js:1|UTF-8", ""},
		"missing require":  {node, "", files{"f.js": "\nrequire('absent')"}, module, "f.js:2|'absent'|install it", "absent"},
		"missing import":   {node, "", files{"f.js": "import 'absent'"}, module, "f.js imports|'absent'|install it", "absent"},
		"missing file":     {node, "", files{"f.js": "import './lib'"}, module, "f.js imports './lib'|extension", "lib"},
		"process.exit":     {node, "", files{"f.js": "\nprocess.exit(1)"}, failed, "f.js:2|process.exit", "f.js:2"},
		"thrown":           {node, "", files{"f.mjs": "\nthrow new TypeError('secret' + '\\né'.repeat(9000))"}, failed, "f.mjs:2|TypeError", "secret"},
		"thrown null":      {node, "", files{"f.js": "throw null"}, failed, "threw a value", "null"},
		"no export":        {node, "", files{"f.js": "exports.greet = () => {}"}, handler, "f.js|f.EXPORT", "greet"},
		"no such file":     {node, "helo.js", files{"hello.js": jsOK}, handler, "'helo.js'", "hello.js"},
		"several files":    {node, "", files{"a.js": jsOK, "b.js": jsOK}, handler, "several|set the handler", "a.js, b.js"},
	} {
		t.Run(name, c.check)
	}
}

type loadFailure struct {
	img     image
	handler string
	source  files
	reason  api.Reason
	summary string // Words that it must hold, between bars.
	detail  string
}

func (c loadFailure) check(t *testing.T) {
	t.Parallel()
	p := start(t, c.img)
	p.load(c.source, message{"handler": c.handler})
	got := p.outcome()
	equal(t, "the outcome", []any{got["type"], got["reason"]}, []any{"failed", string(c.reason)})
	summary := got["summary"].(string)
	detail, _ := got["detail"].(string)
	contains(t, "the summary", summary, strings.Split(c.summary, "|")...)
	lacks(t, "the summary", summary, "secret")
	lacks(t, "the failure", summary+detail, filepath.Dir(p.codeDir))
	contains(t, "the detail", detail, c.detail)
	contains(t, "the log", p.log(), summary)
	if len(detail) > 4096 {
		t.Errorf("the detail has %d bytes, want at most 4096", len(detail))
	}
}

// BenchmarkColdStart times a spare pod from the load command to the end of its first call.
func BenchmarkColdStart(b *testing.B) {
	for _, c := range []struct {
		name   string
		img    image
		source files
	}{
		{"python", plain, files{"f.py": pyOK}},
		{"flask", flask, files{"f.py": pyOK}},
		{"commonjs", node, files{"f.js": jsOK}},
		{"esm", node, files{"f.js": esmOK}},
		{"shell", execImage(""), files{"f.sh": shOK}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var cpu time.Duration
			for b.Loop() {
				b.StopTimer()
				p := start(b, c.img)
				write(b, p.codeDir, c.source)
				b.StartTimer()
				p.load(nil, nil)
				p.expectLoaded()
				p.get("/").isOK()
				b.StopTimer()
				p.terminate()
				p.expectCleanExit()
				cpu += p.process.ProcessState.UserTime() + p.process.ProcessState.SystemTime()
				b.StartTimer()
			}
			b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/pod")
		})
	}
}
