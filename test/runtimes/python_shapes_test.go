package runtimes_test

// How the Python loader finds a project's entry point, and tells how to call it.

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/pythonapps"
)

const (
	wsgiOK       = "def app(environ, start_response):\n    start_response('200 OK', [])\n    return [b'ok']\n"
	factoryOK    = "def create_app(text='ok'):\n    def app(environ, start_response):\n        start_response('200 OK', [])\n        return [text.encode()]\n    return app\n"
	serverScript = "import http.server\ndef main():\n    http.server.HTTPServer(('127.0.0.1', 0), None).serve_forever()\n"
	lambdaOK     = "\n    return {'statusCode': 200, 'body': 'ok' * ('AWS_LAMBDA_FUNCTION_NAME' in AT_IMPORT)}\nimport os\nAT_IMPORT = set(os.environ)\n"
)

// frameworks has Django, FastAPI, Flask and uvicorn.
var frameworks = image{name: "frameworks", runtime: "python", interpreter: []string{pythonapps.Python()}}

func TestPythonSaysWhatItChoseAndWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source   files
		settings message
		want     string
	}{
		"function":             {files{"f.py": "def main(event): return 'ok'"}, nil, "f.py:main, with the interface function, because it takes (event)"},
		"main beside app":      {files{"f.py": pyOK + wsgiOK}, nil, "f.py:main, with the interface function, because it takes no arguments (to serve app, set the handler to f:app)"},
		"main starts app":      {files{"f.py": wsgiOK + "def main():\n    import waitress\n    waitress.serve(app)"}, nil, "f.py:app, with the interface wsgi"},
		"main uses app":        {files{"f.py": "import subprocess\ndef app(a, b): pass\ndef main():\n    subprocess.run(['true', str(app)])\n    return 'ok'"}, nil, "f.py:main"},
		"main runs app":        {files{"f.py": wsgiOK + "def main():\n    app.run(port=5000)"}, nil, "f.py:app, with the interface wsgi"},
		"main runs factory's":  {files{"f.py": factoryOK + "def main():\n    site = create_app('dev')\n    site.run()"}, nil, "f.py:create_app()"},
		"main passes app":      {files{"f.py": wsgiOK + "def main():\n    socketio.run(app, port=5000)"}, nil, "f.py:app, with the interface wsgi"},
		"a greeting is code":   {files{"main.py": "def main():\n    print(\"Hello from shop!\")\n    return 'ok'", "server.py": wsgiOK + pyWrong}, nil, "main.py:main"},
		"event and an option":  {files{"f.py": "import os\nassert 'LAMBDA_TASK_ROOT' not in os.environ\ndef main(event, text='ok'): return text"}, nil, "f.py:main, with the interface function"},
		"main beside Lambda's": {files{"f.py": pyOK + "\ndef lambda_handler(event, context): pass"}, nil, "(to call the Lambda handler, set the handler to f.lambda_handler)"},
		"Lambda's router":      {files{"app.py": "class Router:\n    def __call__(self, event, context): return 'unchecked'\napp = Router()\ndef lambda_handler(event, context): return {'statusCode': 200, 'body': 'ok'}"}, nil, "app.py:lambda_handler"},
		"ASGI for Lambda":      {files{"main.py": "async def app(scope, receive, send): pass\nhandler = lambda event, context: {'statusCode': 200, 'body': 'ok'}"}, nil, "main.py:handler, with the interface lambda"},
		"interface picks":      {files{"f.py": "def main(): 1 / 0\n" + wsgiOK}, message{"interface": "wsgi"}, "f.py:app, with the interface wsgi, because spec.interface says so"},
		"wsgi.py":              {files{"wsgi.py": "\ufefffrom shop import (\r\n  app as application,\r\n)\r\n", "shop.py": wsgiOK}, nil, "wsgi.py:application"},
		"factory":              {files{"app.py": factoryOK}, nil, "app.py:create_app(), with the interface wsgi"},
		"wsgi.py knows best":   {files{"app.py": strings.Replace(factoryOK, "'ok'", "'no'", 1), "wsgi.py": "import app\napplication = app.create_app('ok')"}, nil, "wsgi.py:application"},
		"factory in package":   {files{"shop/__init__.py": factoryOK, "setup.py": pyWrong + "app = 1", "tests/app.py": wsgiOK}, nil, "shop/__init__.py:create_app()"},
		"fixture beside it":    {files{"shop/__init__.py": factoryOK, "conftest.py": pyWrong + "def app(): pass"}, nil, "shop/__init__.py:create_app()"},
		"api is a part":        {files{"app/__init__.py": factoryOK, "app/api.py": "api = Blueprint('api', __name__)"}, nil, "app/__init__.py:create_app()"},
		"api is the whole":     {files{"app/api.py": "from .a import create_app as Flask\napi = Flask('ok')", "app/a.py": factoryOK}, nil, "app/api.py:api"},
		"script beside it":     {files{"shop/__init__.py": factoryOK, "reset.py": pyWrong}, nil, "shop/__init__.py:create_app()"},
		"uv's placeholder":     {files{"shop/__init__.py": factoryOK, "main.py": "def main():\r\n    print(\"Hello from shop!\")\r\n"}, nil, "shop/__init__.py:create_app()"},
		"src layout":           {files{"src/shop/__init__.py": "", "src/shop/app.py": "from shop import a\napp = a.app", "src/shop/a.py": wsgiOK}, nil, "src/shop/app.py:app"},
		"call in handler":      {files{"src/shop.py": strings.Replace(factoryOK, "='ok'", "", 1)}, message{"handler": `shop:create_app(text="ok")`}, "src/shop.py:create_app()"},
		".flaskenv":            {files{".flaskenv": "\ufeffA=1\r\nFLASK_APP=\"b.py\"\r\n", "a.py": wsgiOK + pyWrong, "b.py": wsgiOK}, nil, "b.py:app"},
		"pyproject.toml":       {files{"pyproject.toml": "[tool.fastapi]\nentrypoint = \"b:app\"\n", "a.py": wsgiOK + pyWrong, "b.py": wsgiOK}, nil, "b.py:app"},
		"unused Procfile":      {files{"app.py": wsgiOK, "Procfile": "web: false"}, nil, "the Procfile is not used; interface: server would use it"},
		"event and context":    {files{"f.py": "def main(event: 'dict[str, int]', context=None):" + lambdaOK}, nil, "f.py:main, with the interface lambda, because it takes (event, context)"},
		"lambda_function.py":   {files{"lambda_function.py": "def lambda_handler(a, b):" + lambdaOK, "util.py": pyWrong}, nil, "with the interface lambda, because it is named lambda_handler"},
		"handler.handler":      {files{"handler.py": "def handler(_event, _):" + lambdaOK}, nil, "handler.py:handler, with the interface lambda"},
		"told it is Lambda":    {files{"f.py": "def main(a, b):" + lambdaOK}, message{"interface": "lambda-v1"}, "with the interface lambda-v1, because spec.interface says so"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, plain)
			p.load(c.source, c.settings)
			contains(t, "the entry", p.expectLoaded(), c.want)
			p.get("/").isOK()
		})
	}
}

func TestPythonJobThatReturnsNothingIsStillMain(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		"import asyncio\nasync def api(path='/'): pass\ndef main(): asyncio.run(api())",
		"import subprocess\n" + wsgiOK + "def main():\n    print(app)\n    subprocess.run(['true'])",
	} {
		serve(t, plain, files{"f.py": source}, nil).get("/").is(http.StatusNoContent, "")
	}
}

func TestPythonMainMayUseAProxyWithAnApplicationsName(t *testing.T) {
	t.Parallel()
	serve(t, flask, files{"f.py": "from flask import current_app as app\n" + pyOK}, nil).get("/").isOK()
	serve(t, plain, files{"f.py": "import xmlrpc.client\napi = xmlrpc.client.ServerProxy('http://127.0.0.1')\n" + pyOK}, nil).get("/").isOK()
}

func TestFlaskScriptIsServedAsFlaskRunServesIt(t *testing.T) {
	t.Parallel()
	const app = "import flask\napp = flask.Flask(__name__)\n@app.get('/')\ndef main(): return 'ok'\n"
	serve(t, flask, files{"hello.py": app}, nil).get("/any").isOK()
	serve(t, flask, files{"hello.py": app + "@app.get('/other')\ndef other(): return 'other'\napp.run()"}, nil).get("/other").is(http.StatusOK, "other")
	serve(t, flask, files{"hello.py": "import flask\napp = flask.Flask(__name__)\n@app.get('/<word>')\ndef main(word): return word"}, nil).get("/ok").isOK()
}

func TestPythonKeepsTwoParametersForWebSockets(t *testing.T) {
	t.Parallel()
	for _, parameters := range []string{"sock, peers", "ws, context"} {
		p := start(t, withWebSockets(t, flask))
		p.load(files{"f.py": "def main(" + parameters + "): pass"}, nil)
		equal(t, "the entry", p.expectLoaded(), "f.py:main, with the interface websocket, because it takes ("+parameters+")")
	}
}

func TestPythonFailsWithTheChoices(t *testing.T) {
	t.Parallel()
	const handler = api.ReasonHandlerNotFound
	for name, c := range map[string]loadFailure{
		"two parameters":    {plain, "", files{"f.py": "def main(data, context): pass"}, handler, "spec.interface|lambda|websocket|wsgi", "(data, context)"},
		"two applications":  {plain, "", files{"a/__init__.py": factoryOK, "b/app.py": wsgiOK}, handler, "a/__init__.py, b/app.py|set the handler", ""},
		"a server's script": {plain, "", files{"main.py": serverScript}, handler, "main.py:main|spec.command", ""},
		"an app in main":    {plain, "", files{"f.py": "def main():\n    site = Flask('a')\n    def view(): return 'a'\n    site.run()"}, handler, "f.py:main|spec.command", ""},
		"aiohttp's kind":    {plain, "", files{"f.py": "class A:\n    def __call__(self): return self\napp = A()"}, handler, "f.py:app|spec.command", ""},
		"factory's needs":   {plain, "", files{"f.py": "def create_app(config): pass"}, handler, `f:create_app("a")`, ""},
		"factory's result":  {plain, "", files{"f.py": "def create_app(): pass"}, handler, "NoneType|spec.interface", ""},
		"code in a handler": {plain, "f:create_app(open('x'))", files{"f.py": factoryOK}, handler, "literal arguments", ""},
	} {
		t.Run(name, c.check)
	}
	for value, want := range map[string]string{"server": "Procfile", "fetch": "wsgi, asgi", "asgi": "(scope, receive, send)"} {
		p := start(t, plain)
		p.load(files{"f.py": pyOK + wsgiOK}, message{"interface": value})
		contains(t, "the summary", p.outcome()["summary"].(string), want)
	}
}

func TestPythonLeavesAProjectToItsProcfile(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]files{
		"Django":  {"manage.py": "def main(): execute_from_command_line()"},
		"script":  {"server.py": pyWrong},
		"server":  {"main.py": serverScript},
		"factory": {"app.py": factoryOK},
		"ASGI":    {"main.py": "async def app(scope, receive, send): pass"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source["Procfile"] = `web: exec "$TEST_BINARY" probe-server`
			p := start(t, plain)
			p.load(source, nil)
			contains(t, "the entry", p.expectLoaded(), "with the interface server")
		})
	}
}

func TestOldestAndNewestPython(t *testing.T) {
	python := func(version string) image {
		path, err := filepath.Abs("../../.dev/bin/python" + version)
		must(t, err)
		return image{name: version, runtime: "python", interpreter: []string{path, "-S"}}
	}
	forEach(t, []image{python("3.9"), python("3.14")}, func(t *testing.T, img image) {
		annotation := map[string]string{"3.9": "object", "3.14": "OnlyForTypeCheckers"}[img.name]
		serve(t, img, files{
			"main.py":  "from . import a\nimport queue\nasync def main(context: " + annotation + ") -> " + annotation + ": return a.O + queue.K",
			"a.py":     "O = 'o'",
			"queue.py": "K = 'k'",
		}, message{"concurrency": 1}).get("/").isOK()
		// From 3.14 on, a worker is no fork, and must import the file that is named like a standard module.
		serve(t, img, files{"code.py": `from concurrent.futures import ProcessPoolExecutor
def work(): return "ok"
def main():
    with ProcessPoolExecutor(1) as pool: return pool.submit(work).result(25)`}, nil).get("/").isOK()
		c := serve(t, img, files{"shop/__init__.py": factoryOK}, nil).connect()
		c.call("GET /a", "", "X-Simmer-Kept-Prefix: /a").is(http.StatusOK, "ok")
	})
}
