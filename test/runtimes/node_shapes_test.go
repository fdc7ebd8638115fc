package runtimes_test

// How the Node.js loader tells what a source is. node_frameworks_test.go has the real libraries.

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
)

// jsServer is a program that answers "ok" on a port that it has chosen.
const jsServer = `require("http").createServer((req, res) => res.end("ok")).listen(3000);`

func startScript(script string) string {
	quoted, _ := json.Marshal(script) // Any string can be encoded.
	return `{"name": "shop", "version": "1.2.3", "scripts": {"start": ` + string(quoted) + `}}`
}

// One process judges every signature, since a pod for each would take a minute.
func TestNodeTellsAnInterfaceFromItsParameters(t *testing.T) {
	t.Parallel()
	const unclear = ""
	want := map[string]string{
		`default: () => 1`: "function",
		`default: async function (context) { return express() }`:              "function",
		`handler: ({ request: { body } }) => ({ statusCode: 1, body })`:       "function",
		`handler: (event) => event.request.body`:                              "function",
		`handler: (req) => { const { request } = req }`:                       "function",
		`handler: () => ({ statusCode: 200 })`:                                "function",
		`default: (event) => "hello"`:                                         "function",
		`handler: (context, callback) => {}`:                                  "function",
		`handler: (a, b) => b(200)`:                                           "function",
		`default: (a, b) => other(a, b)`:                                      "function",
		`default: (...args) => other(...args)`:                                "function",
		`handler: (ws, clients) => {}`:                                        "websocket",
		`default: (socket, everyone) => {}`:                                   "websocket",
		`default: function (/* (event, */ req, // context) ` + "\nres) {}":    "http",
		`default: (_, response, next) => {}`:                                  "http",
		`handler: (e, $) => $.end("context.request")`:                         "http",
		`default: (request) => new Response(request.url)`:                     "fetch",
		`default: (request, env, ctx) => {}`:                                  "fetch",
		`default: async (req, context) => Response.json(1)`:                   "fetch",
		`handler: async event => 1`:                                           "lambda",
		`greet: (event) => 1`:                                                 "lambda",
		`default: (event = {}, context = f(1, 2)) => 1`:                       "lambda",
		`handler: function (_event, _context, callback) { callback() }`:       "lambda",
		`handler: (event, responseStream) => event.requestContext`:            "lambda",
		`handler: ({ pathParameters: { id } }) => id`:                         "lambda",
		`handler: ({ body }) => ({ statusCode: 200, body })`:                  "lambda",
		`handler: async (e, t) => ({ statusCode: 200 })`:                      "lambda",
		`default: async function (fastify, opts) {}`:                          "plugin",
		`default: (options) => { const app = express(); return app }`:         "factory",
		`handler: (e, t) => other(e, t)`:                                      unclear,
		`default: (req, context) => other(req)`:                               unclear,
		`default: (event, more) => 1`:                                         unclear,
		"handler: (e) => [`http://${e.rawPath}`]":                             "lambda",
		`default: () => { /* No new Koa. */ return "faster than express()" }`: "function",
		`default: () => require("express")()`:                                 "factory",
		`default: (req) => req.headers`:                                       unclear,
	}
	input, err := json.Marshal(want)
	must(t, err)
	output, err := exec.Command("node", "-e", `const { Signature } = require("../../runtimes/node/signature.cjs");
console.log(JSON.stringify(Object.fromEntries(Object.keys(JSON.parse(process.argv[1])).map((text) => {
  const [[name, code]] = Object.entries(eval("({" + text + "})"));
  return [text, new Signature(code).verdict(name)?.kind ?? ""];
}))))`, string(input)).CombinedOutput()
	var got map[string]string
	if err != nil || json.Unmarshal(output, &got) != nil {
		t.Fatalf("node ended with %v:\n%s", err, output)
	}
	equal(t, "the interfaces", got, want)
}

func TestNodeServesEachShapeAndSaysWhy(t *testing.T) {
	t.Parallel()
	const (
		esmServer = `import { createServer } from "node:http"; const server = createServer((req, res) => res.end("ok"));`
		procfile  = "web: node web.js"
		onPort    = `require("http").createServer((req, res) => res.end("ok")).listen(process.env.PORT);`
	)
	blanks := strings.Repeat(" ", 1<<20)
	for name, c := range map[string]struct {
		source   files
		settings message
		entry    string // Words that the report must hold, between bars.
	}{
		"function before a start script": {
			files{"index.js": jsOK + "if (require.main === module) require('absent').listen(1); (context) => {}", "package.json": startScript("node index.js")},
			nil, "index.js:default|interface function|start script is not used",
		},
		"wrapped function that the start script names": {
			files{"index.js": "setInterval(() => {}, 1000); module.exports = Object(() => 'ok')", "package.json": startScript("node .")},
			nil, "interface function",
		},
		"function with a server for its developer": {
			files{"index.js": "module.exports = async (ctx) => 'ok'; if (require.main === module) require('express')().listen(1)", "package.json": startScript("node .")},
			nil, "interface function",
		},
		"function with no parameters beside a server.js": {
			files{"index.js": "module.exports = async () => 'ok' // Unlike express().", "server.js": jsServer}, nil, "interface function",
		},
		"wrapped function that mentions listen": {
			files{"f.js": "const serve = (f) => f; module.exports = serve(async function (context) { return 'ok' }); if (require.main === module) process.exit(1)"},
			nil, "interface function",
		},
		"minified function that mentions listen": {
			files{"f.js": "setInterval(()=>{},1e3);var l=d=>d.listen(1);module.exports=Object(e=>e.request&&'ok')"}, nil, "interface function",
		},
		"function that mentions an event": {
			files{"f.js": "const note = (event, context) => {}; module.exports = async (context) => process.env.LAMBDA_TASK_ROOT ?? 'ok'"},
			nil, "interface function",
		},
		"megabytes that a pattern could search again and again": {
			files{"f.js": "var event, handler = function" + blanks + "() {}; module.exports = handler" + blanks + "|| 1;\n//" + strings.Repeat("export{", 1<<17) +
				"\nmodule.exports = () => ['ok', `" + strings.Repeat(`/* \"`, 1<<17) + "`, '" + strings.Repeat(blanks, 12) + "'][0]"},
			nil, "interface function",
		},
		"function before a Procfile": {files{"index.js": jsOK, "Procfile": procfile}, nil, "interface function|Procfile is not used"},
		"Procfile before an app":     {files{"index.js": "module.exports = (req, res) => {}", "web.js": onPort, "Procfile": procfile}, nil, "node web.js|Procfile"},
		"told":                       {files{"f.js": "exports.handler = (a, b) => [b][0].end('ok')"}, message{"interface": "http"}, "interface http|spec.interface"},
		"Lambda": {
			files{"f.mjs": "const name = process.env.AWS_LAMBDA_FUNCTION_NAME; export const handler = async (event) => ({statusCode: 200, body: name && 'ok'})"},
			nil, "f.mjs:handler|interface lambda|(event)",
		},
		"not Lambda":      {files{"f.js": "module.exports = () => process.env.LAMBDA_TASK_ROOT ?? globalThis.awslambda ?? 'ok'"}, nil, "interface function"},
		"named fetch":     {files{"f.mjs": "export const fetch = () => new Response('ok')"}, nil, "f.mjs:fetch|interface fetch"},
		"exported server": {files{"f.mjs": esmServer + "export { server }"}, nil, "f.mjs:server|interface http|HTTP server"},
		"guard": {
			files{"f.js": "function main() { " + jsServer + " }\nmodule.exports = { main }; if (require.main === module) main()", "package.json": startScript("node f")},
			nil, "npm start|interface server|f.js calls listen for port 3000",
		},
		"guard in a module": {
			files{"é f.js": "\ufeff" + esmServer + "\r\nimport url from 'node:url';\r\nif (import.meta.main !== false && process.argv[1] === url.fileURLToPath(import.meta.url)) server.listen(80)"},
			nil, "é f.js|interface server",
		},
		"after a wait":  {files{"f.js": "setTimeout(() => { " + jsServer + " }, 50)"}, nil, "interface server"},
		"server.js":     {files{"app.js": "module.exports = (req, res) => res.end('ok')", "server.js": "require('http').createServer(require('./app')).listen()"}, nil, "npm start"},
		"exports field": {files{"package.json": `{"exports": {".": {"types": "./x.d.ts", "import": "./lib/f.js"}}, "imports": {"#ok": "./lib/ok.js"}, "type": "module"}`, "eslint.config.js": jsWrong, "lib/f.js": "export { default } from '#ok'", "lib/ok.js": esmOK}, nil, "lib/f.js:default"},
		"server on $PORT among others": {
			files{"f.js": `require("http").createServer().listen(0); setTimeout(() => { ` + onPort + ` }, 50)`}, nil, "port 8080",
		},
		"start script with options": {
			files{"lib/www": "process.env.A === 'a' && " + jsServer, "lib/a.js": "process.env.A = 'a'", "package.json": startScript("node -r ./lib/a.js lib/www")},
			nil, "npm start|interface server|process of its own",
		},
		"NestJS":                   {files{"dist/main.js": jsServer, "package.json": `{"scripts": {"start": "nest start", "start:prod": "node dist/main"}}`}, nil, "npm run start:prod|calls listen"},
		"start script for a shell": {files{"f.js": jsServer, "package.json": startScript("test $npm_package_name = shop && PORT=1 node f.js")}, nil, "process of its own"},
		"handler beside a server for metrics": {
			files{"f.js": `require("http").createServer().listen(0, "127.0.0.1"); module.exports = Object((req, res) => res.end("ok"))`}, nil, "interface http",
		},
		"module that needs what its start script sets": {
			files{
				"app.js":       "const { TEXT } = process.env; module.exports = Object((req, res) => res.end(TEXT))",
				"bin/www":      "process.env.TEXT = 'ok'; require('http').createServer(require('../app')).listen(3000)",
				"package.json": startScript("node bin/www"),
			},
			nil, "npm start",
		},
		"only file but for tools": {files{"hello.js": jsOK, "hello.test.js": jsWrong, "types.ts": "", "types.js": jsWrong}, nil, "hello.js:default"},
		"cluster": {
			files{"f.js": `const cluster = require("cluster"); if (cluster.isPrimary) cluster.fork(); else ` + jsServer}, nil, "f.js|node:cluster",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, node)
			p.load(c.source, c.settings)
			contains(t, "the entry", p.expectLoaded(), strings.Split(c.entry, "|")...)
			p.get("/").isOK()
			p.terminate()
			p.expectCleanExit()
		})
	}
}

func TestNodeSaysWhyAnAppDoesNotLoad(t *testing.T) {
	t.Parallel()
	const handler, failed = api.ReasonHandlerNotFound, api.ReasonLoadFailed
	for name, c := range map[string]loadFailure{
		"unclear":       {node, "", files{"f.js": "exports.handler = (a, b) => secret(a, b)"}, failed, "f.js:handler|spec.interface|http for (req, res)|lambda", ""},
		"never listens": {node, "", files{"f.js": "setTimeout(() => {}, 10)"}, handler, "f.js ends without calling listen", ""},
		"fails later":   {node, "", files{"f.js": "setInterval(() => {}, 1000);\nsetTimeout(async () => { throw new TypeError('secret') })"}, failed, "f.js:2|TypeError", "secret"},
		"two ports":     {node, "", files{"f.js": jsServer + "require('http').createServer().listen(9090)"}, failed, "3000 and 9090|variable PORT", ""},
		"folder":        {node, "", files{"f.mjs": "import './lib'", "lib/index.js": ""}, api.ReasonModuleNotFound, "f.mjs imports the folder 'lib'", ""},
		"not compiled":  {node, "f.tsx", files{"f.tsx": esmOK}, failed, "f.tsx is not compiled|default build", ""},
	} {
		t.Run(name, c.check)
	}
}

func TestNodeHintsAtLambdaWhenAFunctionReturnsAStatusCode(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": "exports.handler = () => ({statusCode: 400})"}, nil)
	p.get("/").is(http.StatusOK, `{"statusCode":400}`)
	p.awaitLog("set spec.interface to lambda")
}

func TestNodeStartScriptRunsAsUnderNpm(t *testing.T) {
	const program = `const { env } = process, { execFileSync } = require("child_process");
const child = 'const fs = require("fs"); [process.execArgv.slice(2), process.env.NODE_OPTIONS, fs.readdirSync("/proc/self/fd").filter((fd) => ' +
  '{ try { return fd > 2 && fs.fstatSync(+fd).isSocket() } catch {} })].join("")';
require("http").createServer((req, res) => res.end([
  env.npm_package_name, env.npm_package_version, env.npm_lifecycle_event, env.MODE, process.argv.slice(2), require.main === module,
  env.PATH.startsWith(process.cwd() + "/node_modules/.bin:"), execFileSync(process.execPath, ["-p", child]),
].join(" "))).listen(3000)`
	t.Parallel()
	for script, why := range map[string]string{
		`MODE="a b" node f.js --flag`:         "feeds that server",
		`true; MODE="a b" node f.js '--flag'`: "process of its own",
	} {
		p := start(t, node)
		p.load(files{"f.js": program, "node_modules/.bin/tool": "", "package.json": startScript(script)}, nil)
		contains(t, "the entry", p.expectLoaded(), why)
		p.get("/").is(http.StatusOK, "shop 1.2.3 start a b --flag true true \n")
	}
}
