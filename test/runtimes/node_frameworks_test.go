package runtimes_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/nodeapps"
)

func TestNodeServesRealProjectsAndStopsThem(t *testing.T) {
	t.Parallel()
	for _, project := range nodeapps.All {
		t.Run(project.Name, func(t *testing.T) {
			t.Parallel()
			p := start(t, node)
			p.load(nil, message{"dir": project.Dir(t), "concurrency": 1})
			entry := p.expectLoaded()
			contains(t, "the entry", entry, "with the interface "+project.Interface)
			equal(t, "whether it runs in another process", strings.Contains(entry, "process of its own"), project == nodeapps.NPMStart)
			c := p.connect()
			c.call("HEAD /", "").is(http.StatusOK, "")
			contains(t, "the page", c.call("GET /", "").body, project.Greeting)
			if project.Redirect != "" {
				equal(t, "the redirect", c.call("GET "+project.Redirect, "", underShop).Header.Get("Location"), "/shop"+project.Location)
			}
			p.terminate()
			p.expectCleanExit()
			lacks(t, "the log", p.log(), "another server")
		})
	}
}

// withPackagesOf returns an image that has a project's packages.
func withPackagesOf(t *testing.T, project nodeapps.Project) image {
	img := node
	img.env = []string{"NODE_PATH=" + filepath.Join(project.Dir(t), "node_modules")}
	return img
}

func TestNodeServesTheFrameworksOtherShapes(t *testing.T) {
	t.Parallel()
	const (
		express = `const app = require("express")().get("/", (req, res) => res.send("ok"));`
		hono    = `import { Hono } from "hono"; const app = new Hono().get("/", (c) => c.text("ok"));`
	)
	for name, c := range map[string]struct {
		packages    nodeapps.Project
		source, why string
	}{
		"Express 4":      {nodeapps.NPMStart, express + "module.exports = app", "Express"},
		"Express router": {nodeapps.Express, `module.exports = require("express").Router().get("/", (req, res) => res.send("ok"))`, "router"},
		"factory":        {nodeapps.Express, "module.exports = async () => {" + express + "return app }", "makes an app"},
		"listens once it is ready": {nodeapps.Express, `const app = module.exports = require("express")();
if (require.main === module) setTimeout(() => app.get("/", (req, res) => res.send("ok")).listen(3000), 50)`, "calls listen"},
		"listens only in development": {nodeapps.Express, express + "if (process.env.DEV) app.listen(3000); module.exports = app", "Express"},
		"Fastify plugin":              {nodeapps.Fastify, `export default async (fastify, opts) => { fastify.get("/", async () => "ok") }`, "(fastify, opts)"},
		"Hono's server":               {nodeapps.Hono, hono + `import { serve } from "@hono/node-server"; serve({ fetch: app.fetch, port: 3000 })`, "calls listen"},
		"Hono's fetch":                {nodeapps.Hono, hono + "export const { fetch } = app", "as fetch"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, withPackagesOf(t, c.packages))
			p.load(files{"index.js": c.source}, nil)
			contains(t, "the entry", p.expectLoaded(), c.why)
			p.get("/").isOK()
		})
	}
}

func TestNodeMountsExpressAtItsPrefix(t *testing.T) {
	t.Parallel()
	c := serve(t, node, nil, message{"dir": nodeapps.Express.Dir(t)}).connect()
	c.call("GET /link", "", underShop).is(http.StatusOK, "/shop/docs/")
	c.call("GET /link", "").is(http.StatusOK, "/docs/")
	c.call("POST /echo", `{"a":1}`, jsonType, underShop).is(http.StatusOK, `{"a":1}`)

	// As when Express mounts it, express.static adds the slash on which relative links depend.
	c = serve(t, node, nil, message{"dir": nodeapps.ExpressGenerator.Dir(t)}).connect()
	equal(t, "the redirect", c.call("GET /?a", "", underShop, "X-Fission-Full-Url: /shop?a").Header.Get("Location"), "/shop/?a")
}

func TestNodePrefersTheFunctionsOwnWs(t *testing.T) {
	t.Parallel()
	p := serve(t, withWebSockets(t, node), files{
		"f.js":                     "module.exports = (ws, clients) => {}",
		"node_modules/ws/index.js": `exports.Server = class { handleUpgrade(request, socket) { socket.end("HTTP/1.1 200 OK\r\n\r\nok") } }`,
	}, nil)
	p.connect().call("GET /", "", upgrade...).isOK()
}

// compiled returns a TypeScript file and its twin, whose first line maps to line 7.
func compiled(stem, code string) files {
	base := filepath.Base(stem)
	return files{
		stem + ".ts":     "not for Node.js",
		stem + ".js":     code + "\n//# sourceMappingURL=" + base + ".js.map\n",
		stem + ".js.map": `{"version": 3, "sources": ["` + base + `.ts"], "names": [], "mappings": "AAMA"}`,
	}
}

func TestNodeFindsCompiledTypeScript(t *testing.T) {
	with := func(source files, manifest string) files {
		source["package.json"] = manifest
		return source
	}
	testLoads(t, node, map[string]loadCase{
		"file":        {"app.ts", compiled("app", esmOK)},
		"export":      {"src/app.greet", compiled("src/app", "export const greet = () => 'ok'")},
		"main":        {"", with(compiled("lib/f", jsOK), `{"main": "lib/f.ts"}`)},
		"src/index":   {"", compiled("src/index", esmOK)},
		"tsx":         {"", with(compiled("lib/f", jsServer), startScript("tsx watch lib/f.ts"))},
		"strip types": {"", with(compiled("lib/f", jsServer), startScript("node --experimental-strip-types --import tsx lib/f.ts"))},
		"own process": {"", with(compiled("lib/f", jsServer), startScript("node --no-deprecation lib/f.ts"))},
	})
}

func TestNodeTracesFollowSourceMaps(t *testing.T) {
	t.Parallel()
	p := serve(t, node, compiled("f", "export default () => null.a"), nil)
	p.get("/").isError(failure, api.ReasonFunctionError)
	contains(t, "the log", p.log(), "f.ts:7")
	t.Run("in a load", loadFailure{node, "", compiled("f", "exports.a = null.secret"), api.ReasonLoadFailed, "f.ts:7|TypeError", "f.ts:7"}.check)
}

func TestNodeRunsTypeScriptItselfIfItCan(t *testing.T) {
	t.Parallel()
	p := start(t, node)
	p.load(files{"index.ts": "export default (): string => 'ok'"}, nil)
	if exec.Command("node", "-e", "process.exit(+!process.features.typescript)").Run() == nil {
		p.expectLoaded()
		p.get("/").isOK()
		return
	}
	contains(t, "the summary", p.outcome()["summary"].(string), "index.ts is not compiled", "default build")
}
