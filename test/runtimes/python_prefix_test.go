package runtimes_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"simmer.dev/simmer/test/internal/pythonapps"
)

const (
	stripped = "X-Forwarded-Prefix: "
	kept     = "X-Simmer-Kept-Prefix: "
)

// Each application answers with its own link to the route that matched.
func TestPythonAppsLinksStayUnderThePrefix(t *testing.T) {
	t.Parallel()
	const (
		flaskApp = `import flask, urllib.parse
app = flask.Flask(__name__)
for rule in ("/account", "/whole/page", "/<int:n>/edit"):
    app.add_url_rule(rule, rule, lambda **values: urllib.parse.quote(flask.url_for(flask.request.endpoint, **values), "/%"))
`
		fastAPIApp = `import fastapi, urllib.parse
app = fastapi.FastAPI()
def view(request: fastapi.Request):
    return fastapi.Response(urllib.parse.quote(request.url_for(request.scope["route"].name, **request.path_params).path))
for rule in ("/account", "/whole/page", "/{n:int}/edit"):
    app.get(rule, name=rule)(view)
`
		djangoApp = `from django.conf import settings
from django.core.%[1]s import get_%[1]s_application
from django.http import HttpResponse
from django.urls import include, path, re_path, reverse
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["example.com"])
def view(request, **values): return HttpResponse(reverse(request.resolver_match.url_name, kwargs=values))
urlpatterns = [
    re_path("^account$", view, name="a"), path("whole/", include([path("page", view, name="b")])), path("<int:n>/edit", view, name="c"),
]
app = get_%[1]s_application()
`
	)
	for name, source := range map[string]string{
		"Flask":       flaskApp,
		"ProxyFix":    flaskApp + "from werkzeug.middleware.proxy_fix import ProxyFix\napp.wsgi_app = ProxyFix(app.wsgi_app, x_prefix=1)",
		"FastAPI":     fastAPIApp,
		"Django":      fmt.Sprintf(djangoApp, "wsgi"),
		"Django ASGI": fmt.Sprintf(djangoApp, "asgi"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := serve(t, frameworks, files{"main.py": source}, nil).connect()
			c.call("GET /account", "").is(http.StatusOK, "/account")
			c.call("GET /account", "", stripped+"/caf%C3%A9").is(http.StatusOK, "/caf%C3%A9/account")
			c.call("GET /caf%C3%A9/account", "", kept+"/caf%C3%A9").is(http.StatusOK, "/caf%C3%A9/account")
			c.call("GET /shop/account", "", kept+"/shop", stripped+"/edge").is(http.StatusOK, "/edge/shop/account")
			c.call("GET /whole/page", "", kept+"/whole", stripped+"/edge").is(http.StatusOK, "/edge/whole/page")
			c.call("GET /7/edit", "", kept+"/7").is(http.StatusOK, "/7/edit")
			// A Route for /whole must not open the rest of an application that routes /whole itself.
			equal(t, "the status", c.call("GET /whole/account", "", kept+"/whole").StatusCode, http.StatusNotFound)
		})
	}
	for name, source := range map[string]string{
		"root_path":              fastAPIApp + "app.root_path = '/shop'",
		"FORCE_SCRIPT_NAME":      fmt.Sprintf(djangoApp, "wsgi") + "settings.FORCE_SCRIPT_NAME = '/shop'",
		"FORCE_SCRIPT_NAME ASGI": fmt.Sprintf(djangoApp, "asgi") + "settings.FORCE_SCRIPT_NAME = '/shop'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := serve(t, frameworks, files{"main.py": source}, nil).connect()
			c.call("GET /account", "", stripped+"/shop").is(http.StatusOK, "/shop/account")
			c.call("GET /account", "", stripped+"/other").is(http.StatusOK, "/shop/account")
			c.call("GET /shop/account", "", kept+"/shop").is(http.StatusOK, "/shop/account")
		})
	}
	t.Run("a stand-in for the included routers of FastAPI 0.137", func(t *testing.T) {
		t.Parallel()
		c := serve(t, frameworks, files{"main.py": fastAPIApp + `from types import SimpleNamespace as Node
app.routes.append(Node(original_router=Node(routes=app.routes[:]), include_context=Node(prefix="/v1"), matches=lambda _: (fastapi.routing.Match.NONE, {})))`}, nil).connect()
		c.call("GET /shop/account", "", kept+"/shop").is(http.StatusOK, "/shop/account")
		equal(t, "the status", c.call("GET /v1/account", "", kept+"/v1").StatusCode, http.StatusNotFound)
	})
	t.Run("an application that mounts itself", func(t *testing.T) {
		t.Parallel()
		source := flaskApp + "from werkzeug.middleware.dispatcher import DispatcherMiddleware\napp.wsgi_app = DispatcherMiddleware(None, {'/shop': app.wsgi_app})"
		serve(t, flask, files{"main.py": source}, nil).connect().call("GET /shop/account", "", kept+"/shop").is(http.StatusOK, "/shop/account")
	})
}

func TestPythonAppsRedirectToTheirOwnPathsUnderThePrefix(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"WSGI": `import flask
app = flask.Flask(__name__)
app.get("/")(app.get("/login")(lambda: flask.redirect(flask.request.headers["To"])))`,
		"ASGI": `import fastapi
app = fastapi.FastAPI()
@app.get("/")
@app.get("/login")
def view(to=fastapi.Header()): return fastapi.responses.RedirectResponse(to)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := serve(t, frameworks, files{"main.py": source}, nil).connect()
			for to, want := range map[string]string{
				"/": "/shop/", "/login?next=/": "/shop/login?next=/",
				"/shop/login": "/shop/login", "/another-route": "/another-route", "//example.com/login": "//example.com/login", "login": "login",
			} {
				equal(t, "the redirect", c.call("GET /", "", stripped+"/shop", "To: "+to).Header.Get("Location"), want)
				equal(t, "the redirect with keepPrefix", c.call("GET /shop/", "", kept+"/shop", "To: "+to).Header.Get("Location"), want)
			}
			equal(t, "the redirect with no prefix", c.call("GET /", "", "To: /login").Header.Get("Location"), "/login")
		})
	}
}

func TestMountedPythonAppCannotTellThatThePrefixWasKept(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"WSGI": `import flask
app = flask.Flask(__name__)
@app.get("/")
def view(): return {name: value for name, value in flask.request.environ.items() if isinstance(value, str)}`,
		"ASGI": `import fastapi
app = fastapi.FastAPI()
@app.get("/")
def view(request: fastapi.Request): return [dict(sorted(request.headers.items())), *map(request.get, ("root_path", "path", "raw_path"))]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := serve(t, frameworks, files{"main.py": source}, nil).connect()
			const prefix = "/caf%C3%A9"
			c.call("GET "+prefix+"?a=b", "", kept+prefix).is(http.StatusOK, c.call("GET /?a=b", "", stripped+prefix).body)
			c.call("GET "+prefix+"/", "", kept+prefix, stripped+"/edge/").is(http.StatusOK, c.call("GET /", "", stripped+"/edge"+prefix).body)
		})
	}
}

func TestPrefixLeavesAFunctionsPathAlone(t *testing.T) {
	t.Parallel()
	c := serve(t, flask, files{"f.py": `import flask
def main(context): return f"{context.path} {flask.request.path} {flask.url_for('static', filename='a')}"`}, nil).connect()
	c.call("GET /a", "", stripped+"/shop").is(http.StatusOK, "/a /a /shop/static/a")
	contains(t, "the paths", c.call("GET /shop/a", "", kept+"/shop").body, "/shop/a /shop/a ")
}

func TestDjangoProjectRunsAsUnderRunserver(t *testing.T) {
	t.Parallel()
	project := pythonapps.Django.Make(t, "")
	load := func(t *testing.T, folder, settings string) *pod {
		p := start(t, frameworks)
		root := filepath.Join(p.codeDir, folder)
		must(t, os.CopyFS(root, os.DirFS(project)))
		stock, err := os.ReadFile(filepath.Join(root, "mysite/settings.py"))
		must(t, err)
		write(t, root, files{"mysite/settings.py": string(stock) + settings})
		p.load(nil, nil)
		return p
	}
	const allowed = "import sys\nALLOWED_HOSTS = [] if sys.argv[1] == 'test' else ['example.com']\n"
	for want, c := range map[string]struct{ folder, settings string }{
		"mysite.wsgi:application, with the interface wsgi": {"", allowed},
		"mysite.asgi:application, with the interface asgi": {"src", allowed + "ASGI_APPLICATION = 'mysite.asgi.application'"},
	} {
		t.Run(want[7:11], func(t *testing.T) {
			t.Parallel()
			p := load(t, c.folder, c.settings)
			contains(t, "the entry", p.expectLoaded(), want)
			const style = "/static/admin/css/base.css"
			for _, at := range []struct{ path, link, header string }{
				{"", "/one", stripped + "/one"}, {"/two", "/two", kept + "/two"}, {"", "", "X-Other: 1"},
			} {
				get := func(path string) reply { return p.connect().call("GET "+at.path+path, "", at.header) }
				equal(t, "the redirect", get("/admin/").Header.Get("Location"), at.link+"/admin/login/?next="+at.link+"/admin/")
				contains(t, "the page", get("/admin/login/").body, `href="`+at.link+style)
				contains(t, "the style sheet's type", get(style).Header.Get("Content-Type"), "text/css")
			}
		})
	}
	t.Run("hosts", func(t *testing.T) {
		t.Parallel()
		p := load(t, "backend", "")
		contains(t, "the entry", p.expectLoaded(), "ALLOWED_HOSTS in mysite.settings")
		equal(t, "the status for another host", p.get("/").StatusCode, http.StatusBadRequest)
		contains(t, "the summary", load(t, "", "DEBUG = False").outcome()["summary"].(string), "ALLOWED_HOSTS in mysite.settings")
	})
	t.Run("no static files without DEBUG", func(t *testing.T) {
		t.Parallel()
		p := load(t, "", allowed+"DEBUG = False")
		p.expectLoaded()
		equal(t, "the status", p.get("/static/admin/css/base.css").StatusCode, http.StatusNotFound)
	})
}
