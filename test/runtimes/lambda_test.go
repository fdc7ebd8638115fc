package runtimes_test

// This file holds the three implementations of Lambda's events and results to the same cases.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/lambdaapps"
)

var (
	bootstrap = image{name: "bootstrap", runtime: "exec"}
	lambdas   = []image{plain, node, bootstrap}
)

// lambdaProbe returns the source of a handler that does what testdata/lambda/index.mjs does.
func lambdaProbe(t *testing.T, img image) files {
	t.Helper()
	if img.runtime == "exec" {
		return files{"bootstrap": string(lambdaapps.Bootstrap(t, "probe"))}
	}
	name := map[string]string{"python": "lambda_function.py", "node": "index.mjs"}[img.runtime]
	source, err := os.ReadFile(filepath.Join("testdata", "lambda", name))
	must(t, err)
	return files{name: string(source)}
}

func (p *pod) withT(t *testing.T) *pod {
	other := *p
	other.t = t
	return &other
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %.300s", err, text)
	}
	return value
}

// absent stands for a member that an event must not have.
const absent = "(absent)"

// member returns what a path such as "requestContext/stage" names. "" is the whole.
func member(value any, path string) any {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if list, ok := value.([]any); ok && name == "0" && len(list) == 1 {
			value = list[0]
			continue
		}
		members, _ := value.(message)
		var ok bool
		if value, ok = members[name]; !ok {
			return absent
		}
	}
	return value
}

var (
	fromTrigger = []string{"X-Simmer-Trigger: nightly", "X-Simmer-Attempt: 2", "Ce-Id: e1", "Ce-Source: /triggers/nightly", "Ce-Time: 2027-01-02T03:04:05Z"}

	lambdaEvents = []struct {
		name, format, call, body string
		headers                  []string
		// want has members of the event, by path.
		want string
	}{{
		name: "nothing but a path", call: "GET /a%20b/c%2Fd",
		want: `{"version": "2.0", "routeKey": "$default", "rawPath": "/a%20b/c%2Fd", "rawQueryString": "", "isBase64Encoded": false,
			"headers": {"host": "example.com", "x-fission-request-id": "request-42", "x-forwarded-proto": "http"},
			"body": "(absent)", "cookies": "(absent)", "queryStringParameters": "(absent)", "pathParameters": "(absent)",
			"requestContext/requestId": "request-42", "requestContext/domainName": "example.com", "requestContext/domainPrefix": "example",
			"requestContext/stage": "$default", "requestContext/authorizer": "(absent)",
			"httpMethod": "GET", "path": "/a%20b/c%2Fd", "resource": "/a%20b/c%2Fd", "multiValueQueryStringParameters": null}`,
	}, {
		name: "the caller", call: "DELETE /", headers: []string{"X-Real-Ip: 192.0.2.7", "User-Agent: agent", "X-Forwarded-Proto: https", "X-Name: Zoë"},
		want: `{"requestContext/http": {"method": "DELETE", "path": "/", "protocol": "HTTP/1.1", "sourceIp": "192.0.2.7", "userAgent": "agent"},
			"requestContext/identity": {"sourceIp": "192.0.2.7", "userAgent": "agent"}, "headers/x-forwarded-proto": "https", "headers/x-name": "Zoë"}`,
	}, {
		name: "a query", call: "GET /?a=1&a=2&b=x+y%26%C3%A9&c&d=100%&e=1;2&&__proto__=p",
		want: `{"rawQueryString": "a=1&a=2&b=x+y%26%C3%A9&c&d=100%&e=1;2&&__proto__=p",
			"queryStringParameters": {"a": "1,2", "b": "x y&é", "c": "", "d": "100%", "e": "1;2", "__proto__": "p"},
			"multiValueQueryStringParameters/a": ["1", "2"]}`,
	}, {
		name: "repeated headers, and cookies", call: "GET /", headers: []string{"X-Two: 1", "X-Two: 2", "Cookie: a=1; b=2", "Cookie: c=3"},
		want: `{"headers/x-two": "1,2", "multiValueHeaders/X-Two": ["1", "2"], "cookies": ["a=1", "b=2", "c=3"], "headers/cookie": "a=1; b=2; c=3"}`,
	}, {
		name: "a route with parameters", call: "GET /users/a%20b", headers: []string{"X-Simmer-Params: userId=a+b", "X-Simmer-Route: /users/{userId}"},
		want: `{"pathParameters": {"userId": "a b"}, "routeKey": "GET /users/{userId}", "resource": "/users/{userId}", "headers/x-simmer-params": "(absent)"}`,
	}, {
		name: "a prefix", call: "GET /items", headers: []string{"X-Forwarded-Prefix: /app"},
		want: `{"rawPath": "/items", "path": "/items", "requestContext/path": "/app/items", "headers/x-forwarded-prefix": "/app"}`,
	}, {
		name: "a kept prefix", call: "GET /app/items", headers: []string{"X-Simmer-Kept-Prefix: /app"},
		want: `{"rawPath": "/app/items", "path": "/app/items", "requestContext/path": "/app/items"}`,
	}, {
		name: "verified claims", call: "GET /", headers: []string{`X-Simmer-Claims: {"sub":"ada","exp":7,"groups":["a"]}`},
		want: `{"requestContext/authorizer/jwt/claims": {"sub": "ada", "exp": "7", "groups": "[\"a\"]"}, "requestContext/authorizer/claims/sub": "ada"}`,
	}, {
		name: "JSON", call: "POST /", body: "\ufeff{\"é\": <", headers: []string{"Content-Type: Application/Problem+JSON; charset=utf-8"},
		want: `{"body": "\ufeff{\"é\": <", "isBase64Encoded": false}`,
	}, {
		name: "a form", call: "POST /", body: "a=1&b=2", headers: []string{"Content-Type: application/x-www-form-urlencoded"},
		want: `{"body": "a=1&b=2", "isBase64Encoded": false}`,
	}, {
		name: "a binary type", call: "PUT /", body: "abc", headers: []string{"Content-Type: image/png"},
		want: `{"body": "YWJj", "isBase64Encoded": true}`,
	}, {
		name: "text that is not UTF-8", call: "PUT /", body: "\xff\x00", headers: []string{"Content-Type: text/plain"},
		want: `{"body": "/wA=", "isBase64Encoded": true}`,
	}, {
		name: "the first format, bare", format: api.InterfaceLambdaV1, call: "GET /a",
		want: `{"version": "(absent)", "rawPath": "(absent)", "requestContext/http": "(absent)", "httpMethod": "GET", "path": "/a", "body": null,
			"queryStringParameters": null, "multiValueQueryStringParameters": null, "pathParameters": null, "stageVariables": null}`,
	}, {
		name: "the first format, full", format: api.InterfaceLambdaV1, call: "POST /users/7?a=1&a=2", body: "text",
		headers: []string{"X-Two: 1", "X-Two: 2", "Cookie: a=1", "Cookie: b=2", "X-Simmer-Params: id=7", "X-Real-Ip: 192.0.2.7"},
		want: `{"headers/X-Two": "2", "multiValueHeaders/X-Two": ["1", "2"], "headers/Cookie": "a=1; b=2", "cookies": "(absent)", "body": "text",
			"queryStringParameters": {"a": "2"}, "multiValueQueryStringParameters": {"a": ["1", "2"]}, "pathParameters": {"id": "7"},
			"requestContext/identity/sourceIp": "192.0.2.7"}`,
	}, {
		name: "a tick", call: "POST /", headers: fromTrigger,
		want: `{"": {"version": "0", "id": "e1", "detail-type": "Scheduled Event", "source": "aws.events", "account": "000000000000",
			"time": "2027-01-02T03:04:05Z", "region": "", "resources": ["/triggers/nightly"], "detail": {}}}`,
	}, {
		name: "a tick with JSON", call: "POST /", body: `{"task": "report"}`, headers: fromTrigger, want: `{"": {"task": "report"}}`,
	}, {
		name: "a tick with JSON as Notepad saves it", call: "POST /", body: "\ufeff{\"a\": 1}\r\n", headers: fromTrigger, want: `{"": {"a": 1}}`,
	}, {
		name: "a tick with text", call: "POST /", body: "report", headers: fromTrigger, want: `{"": "report"}`,
	}, {
		name: "a trigger with a path", call: "POST /report", headers: fromTrigger, want: `{"rawPath": "/report", "headers/ce-id": "e1"}`,
	}, {
		name: "a caller who poses as a trigger", call: "POST /", body: "{}", headers: fromTrigger[2:], want: `{"rawPath": "/", "body": "{}"}`,
	}, {
		name: "a watch", call: "POST /", body: `{"kind": "Pod"}`,
		headers: append([]string{"X-Kubernetes-Event-Type: ADDED", "Ce-Type: dev.simmer.watch.added"}, fromTrigger...),
		want:    `{"source": "simmer.dev", "detail-type": "dev.simmer.watch.added", "detail": {"kind": "Pod"}}`,
	}, {
		name: "a message", call: "POST /", body: "order 7", headers: append([]string{"X-Fission-Mqtrigger-Topic: orders"}, fromTrigger...),
		want: `{"Records/0/body": "order 7", "Records/0/messageId": "e1", "Records/0/eventSource": "aws:sqs", "Records/0/isBase64Encoded": false,
			"Records/0/attributes": {"ApproximateReceiveCount": "2"}, "Records/0/messageAttributes/ce-id": {"dataType": "String", "stringValue": "e1"}}`,
	}}

	// A case with no status is malformed, and its body is what the log says.
	lambdaResults = []struct {
		name, format, method, result string
		status                       int
		header                       http.Header
		body                         string
	}{
		{name: "a status", result: `{"statusCode":400,"body":"no"}`, status: 400, body: "no", header: http.Header{"Content-Type": {"application/json"}}},
		{name: "a status as text", result: `{"statusCode":"404"}`, status: 404},
		{name: "no content", result: `{"statusCode":204,"body":"dropped"}`, status: 204},
		{name: "a list", result: `[1]`, status: 200, body: "[1]", header: http.Header{"Content-Type": {"application/json"}}},
		{name: "a string", result: `"hi"`, status: 200, body: `"hi"`},
		{name: "nothing", result: `null`, status: 200, body: "null"},
		{name: "no statusCode", result: `{"StatusCode":400}`, status: 200, body: `{"StatusCode":400}`},
		{name: "a body that is not text", result: `{"statusCode":200,"body":{"a":[1]}}`, status: 200, body: `{"a":[1]}`},
		{name: "base64", result: `{"statusCode":200,"body":"/wA=","isBase64Encoded":true}`, status: 200, body: "\xff\x00"},
		{name: "base64 in lines", result: `{"statusCode":200,"body":"YW\nJjZA","isBase64Encoded":true}`, status: 200, body: "abcd"},
		{name: "UTF-8", result: `{"statusCode":200,"body":"\u00e9\u2603","isBase64Encoded":false}`, status: 200, body: "é☃"},
		{
			name: "headers", status: 200, body: "ok",
			result: `{"statusCode":200,"body":"ok","headers":{"content-type":"text/plain","A":true,"B":7,"C":null,"Content-Length":"99","Transfer-Encoding":"chunked"}}`,
			header: http.Header{"Content-Type": {"text/plain"}, "A": {"true"}, "B": {"7"}, "C": nil, "Content-Length": {"2"}},
		},
		{
			name: "several values", status: 200,
			result: `{"statusCode":200,"multiValueHeaders":{"Set-Cookie":["a=1","b=2"],"X":["1"]},"headers":{"set-cookie":"b=2","X":"2"},"cookies":["c=3"]}`,
			header: http.Header{"Set-Cookie": {"a=1", "b=2", "c=3"}, "X": {"1", "2"}},
		},
		{name: "Go's empty fields", result: `{"statusCode":200,"headers":null,"multiValueHeaders":null,"cookies":null,"body":""}`, status: 200},
		{name: "HEAD", method: "HEAD", result: `{"statusCode":200,"headers":{"Content-Length":99}}`, status: 200, header: http.Header{"Content-Length": {"99"}}},
		{name: "a status out of range", result: `{"statusCode":42}`, body: "the statusCode is 42"},
		{name: "a status that is a word", result: `{"statusCode":"OK"}`, body: "the statusCode is OK"},
		{name: "headers as a list", result: `{"statusCode":200,"headers":["a"]}`, body: "must be objects"},
		{name: "a line break in a header", result: `{"statusCode":200,"headers":{"X-Broken":"a\r\nB: b"}}`, body: "X-Broken"},
		{name: "not base64", result: `{"statusCode":200,"body":"{}","isBase64Encoded":true}`, body: "is not base64"},
		{name: "the first format", format: api.InterfaceLambdaV1, result: `{"statusCode":201,"body":"ok"}`, status: 201, body: "ok"},
		{name: "the first format with no statusCode", format: api.InterfaceLambdaV1, result: `{"body":"ok"}`, body: "has no statusCode"},
	}
)

func TestLambdaEventsAndResults(t *testing.T) {
	forEach(t, lambdas, func(t *testing.T, img image) {
		pods := map[string]*pod{}
		for _, format := range []string{"", api.InterfaceLambdaV1} {
			pods[format] = serve(t, img, lambdaProbe(t, img), message{"interface": format})
		}
		for _, c := range lambdaEvents {
			t.Run(c.name, func(t *testing.T) {
				event := decode[message](t, pods[c.format].withT(t).connect().call(c.call, c.body, c.headers...).body)["event"]
				want, got := decode[message](t, c.want), message{}
				for path := range want {
					got[path] = member(event, path)
				}
				equal(t, "the event", got, want)
			})
		}
		for _, c := range lambdaResults {
			t.Run(c.name, func(t *testing.T) {
				p := pods[c.format].withT(t)
				r := p.connect().call(cmp.Or(c.method, "GET")+" /return", "", "X-Result: "+c.result)
				if c.status == 0 {
					r.isError(http.StatusInternalServerError, api.ReasonFunctionError)
					p.awaitLog(c.body)
					return
				}
				r.body = strings.Replace(r.body, `": `, `":`, 1) // As Python spaces its JSON.
				r.is(c.status, c.body)
				for name, want := range c.header {
					equal(t, name, r.Header[name], want)
				}
			})
		}

		t.Run("context", func(t *testing.T) {
			p := pods[""].withT(t)
			told := decode[map[string]message](t, p.get("/").body)
			facts, request := told["context"], told["event"]["requestContext"].(message)
			if ms := facts["remaining"].(float64); ms > 60_000 || ms < 60_000-float64(waitTimeout.Milliseconds()) || facts["memory"].(float64) < 1 {
				t.Errorf("the context has %v", facts)
			}
			maps.DeleteFunc(facts, func(name string, _ any) bool { return name == "remaining" || name == "memory" })
			equal(t, "the context", facts, message{
				"id": requestID, "name": "hello", "version": "$LATEST", "group": "team/hello", "root": p.codeDir, "region": "",
				"arn": "arn:aws:lambda::000000000000:function:hello",
			})
			at := time.UnixMilli(int64(request["timeEpoch"].(float64))).UTC()
			equal(t, "the time", request["time"], any(at.Format("02/Jan/2006:15:04:05 -0700")))
			if time.Since(at).Abs() > waitTimeout {
				t.Errorf("the event is from %v", at)
			}
		})

		t.Run("errors", func(t *testing.T) {
			p := pods[""].withT(t)
			c := p.connect()
			lacks(t, "the error", c.call("GET /throw", "").isError(http.StatusInternalServerError, api.ReasonFunctionError), "secret")
			p.awaitLog("secret exception text")
			p.awaitLog("[" + requestID + "] entered /throw")
			c.call("POST /", `{"result": {"batchItemFailures": [{"itemIdentifier": "e1"}]}}`, fromTrigger...).
				isError(http.StatusInternalServerError, api.ReasonFunctionError)
			// A trigger's handler returns what it likes, in either format.
			r := pods[api.InterfaceLambdaV1].withT(t).connect().call("POST /", `{"result": {"batchItemFailures": []}}`, fromTrigger...)
			equal(t, "the status", r.StatusCode, http.StatusOK)
		})

		t.Run("the body's limit", func(t *testing.T) {
			const limit = 6 << 20
			c, most := pods[""].withT(t).connect(), strings.Repeat("x", limit)
			c.call("POST /size", most).is(http.StatusOK, fmt.Sprint(limit))
			contains(t, "the error", c.call("POST /size", most+"x").isError(http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge), "6 MiB")
			c.send("POST /size", "", "Transfer-Encoding: chunked").write(chunked(most, "x", ""))
			c.reply().isError(http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge)
			c.send("POST /size", "", "Transfer-Encoding: chunked").write(chunked("a", "bc", ""))
			c.reply().is(http.StatusOK, "3")
		})
	})
}

type waited struct {
	PID       int
	Body, Tmp string
}

func (p *pod) awaitEntries(count int) {
	p.t.Helper()
	eventually(p.t, fmt.Sprint(count, " calls run"), func() bool { return strings.Count(p.log(), "entered /wait") == count })
}

func TestLambdaHandlersRunOneCallAtATime(t *testing.T) {
	sources := map[string]files{
		"python": {"lambda_function.py": `import time
def lambda_handler(event, context):
    global current
    current = event["body"]
    time.sleep(0.02)
    return current`},
		"node": {"index.js": `let current;
exports.handler = async (event, context) => {
  current = event.body;
  await new Promise((resolve) => setTimeout(resolve, 20));
  return current;
};`},
	}
	forEach(t, []image{plain, node}, func(t *testing.T, img image) {
		p := serve(t, img, sources[img.runtime], nil)
		calls := map[string]*conn{"a": p.connect(), "b": p.connect(), "c": p.connect()}
		for body, c := range calls {
			c.send("POST /", body)
		}
		for body, c := range calls {
			c.reply().is(http.StatusOK, `"`+body+`"`)
		}
	})
}

func TestOnlyALambdaHandlerThatHasNotOptedOutIsSerial(t *testing.T) {
	t.Parallel()
	const handler = "def lambda_handler(event, context): pass"
	for _, c := range []struct {
		source, limit string
		serial        bool
	}{{handler, "", true}, {handler, "4", false}, {pyOK, "", false}} {
		p := start(t, plain)
		p.load(files{"f.py": c.source}, message{"env": files{"AWS_LAMBDA_MAX_CONCURRENCY": c.limit}})
		got := p.outcome()
		equal(t, "the outcome of "+c.source+c.limit, []any{got["type"], got["serial"] == true}, []any{"loaded", c.serial})
	}
}

func TestLambdaCallsShareAProcessIfAsked(t *testing.T) {
	forEach(t, lambdas, func(t *testing.T, img image) {
		p := serve(t, img, lambdaProbe(t, img), message{"env": message{"AWS_LAMBDA_MAX_CONCURRENCY": "2", "AWS_REGION": "eu-west-3"}})
		equal(t, "the ARN", member(decode[message](t, p.get("/").body), "context/arn"), any("arn:aws:lambda:eu-west-3:000000000000:function:hello"))
		// Both have the same request ID, as callers may choose.
		first := p.connect().send("POST /wait", "first")
		p.awaitEntries(1)
		second := p.connect().send("POST /wait", "second")
		p.awaitEntries(2)
		p.openGate()
		a, b := decode[waited](t, first.reply().body), decode[waited](t, second.reply().body)
		equal(t, "the answers", []any{a.Body, b.Body, a.PID}, []any{"first", "second", b.PID})
	})
}

func TestLambdaCallThatIsStuckRetiresItsInstance(t *testing.T) {
	forEach(t, lambdas, func(t *testing.T, img image) {
		p := serve(t, img, lambdaProbe(t, img), message{"timeoutMs": 500})
		p.connect().send("GET /wait", "")
		p.expect(message{"type": "retired", "cause": "stuck"})
		p.terminate()
		p.expectCleanExit()
	})
}

func TestLambdaStreams(t *testing.T) {
	forEach(t, []image{node, bootstrap}, func(t *testing.T, img image) {
		p := serve(t, img, lambdaProbe(t, img), message{"handler": "index.streaming"})
		p.get("/throw").isError(http.StatusInternalServerError, api.ReasonFunctionError)

		left := p.connect()
		left.send("GET /ticks", "").head().next("first\ntick\n")
		must(t, left.CloseWrite())
		p.awaitLog("stream closed")

		c := p.connect()
		r := c.send("GET /events", "").head().next("first\n")
		equal(t, "the headers", []string{r.Header.Get("Content-Type"), r.Header.Get("Set-Cookie")}, []string{"text/event-stream", "a=1"})
		p.openGate()
		r.rest().is(http.StatusCreated, "second\n")

		must(t, os.Remove(filepath.Join(p.codeDir, "gate")))
		r = c.send("GET /broken-stream", "").head().next("first\n")
		p.openGate()
		if rest, err := io.ReadAll(r.Body); err == nil {
			t.Errorf("a stream that failed ended well, with %q", rest)
		}
		eventually(t, "both errors are logged", func() bool { return strings.Count(p.log(), "request "+requestID+" failed") == 2 })
	})
}

// The libraries tell the formats apart each in its own way, and the default event has the fields of both.
func TestLambdaAdapters(t *testing.T) {
	t.Parallel()
	module, nodeModules := lambdaapps.Adapters()
	source, err := os.ReadFile(module)
	must(t, err)
	check := func(t *testing.T, p *pod) {
		r := p.connect().call("POST /items/a%20b?q=1&q=x%26y", "\xff\x00\xfe", "Content-Type: application/octet-stream", "Cookie: c=3; d=4")
		r.is(http.StatusCreated, "\xff\x00\xfe")
		equal(t, "the headers", []any{r.Header.Get("X-Seen"), r.Header["Set-Cookie"]}, []any{"a b q=1&q=x%26y c=3; d=4", []string{"a=1", "b=2"}})
	}
	t.Run("lambdaurl", func(t *testing.T) {
		t.Parallel()
		check(t, serve(t, bootstrap, files{"bootstrap": string(lambdaapps.Bootstrap(t, "mux"))}, nil))
	})
	for _, adapter := range []string{"serverlessHttp", "serverlessExpress", "hono", "honoStream"} {
		for _, format := range []string{"", api.InterfaceLambdaV1} {
			t.Run(adapter+" "+format, func(t *testing.T) {
				t.Parallel()
				p := start(t, node)
				write(t, p.codeDir, files{"index.js": string(source)})
				must(t, os.Symlink(nodeModules, filepath.Join(p.codeDir, "node_modules")))
				p.load(nil, message{"handler": "index." + adapter, "interface": format})
				p.expectLoaded()
				check(t, p)
			})
		}
	}
}

func TestLambdaHabitsOfNode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ handler, want string }{
		"a callback":          {`(event, context, callback) => { setTimeout(callback, 1, null, "ok"); }`, `"ok"`},
		"context.succeed":     {`function (event, context) { setTimeout(() => context.succeed("ok"), 1); }`, `"ok"`},
		"a context passed on": {`(event, context) => { ((c) => setTimeout(() => c.done(null, "ok"), 1))(context); }`, `"ok"`},
		"a wrapper":           {`(...args) => { setTimeout(args[2], 1, null, "ok"); }`, `"ok"`},
		"no outcome":          {`(event, context) => { console.log(context.awsRequestId); }`, `null`},
		"a plain return":      {`(event, context) => ({ statusCode: 200, body: String([context].length) })`, `1`},
		"either spelling":     {`async (event) => [event.headers.Host, event.headers.host, event.multiValueHeaders.host[0]].join(" ")`, `"example.com example.com example.com"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			serve(t, node, files{"index.js": "exports.handler = " + c.handler}, message{"interface": api.InterfaceLambda}).get("/").is(http.StatusOK, c.want)
		})
	}
	t.Run("a failure gives up its turn", func(t *testing.T) {
		t.Parallel()
		p := serve(t, node, files{"index.js": `exports.handler = (event, context, callback) => {
  if (event.path === "/uncaught") setTimeout(() => { throw new Error("late"); });
  else callback(event.path === "/error" ? "refused" : null, "ok");
};`}, nil)
		p.get("/uncaught").isError(http.StatusInternalServerError, api.ReasonFunctionError)
		p.get("/error").isError(http.StatusInternalServerError, api.ReasonFunctionError)
		p.get("/").is(http.StatusOK, `"ok"`)
	})
}

func TestLambdaHabitsOfPython(t *testing.T) {
	forEach(t, pythons, func(t *testing.T, img image) {
		p := serve(t, img, files{"lambda_function.py": `import asyncio, base64, decimal, http, logging, signal, sqlite3
database = sqlite3.connect(":memory:")
logging.getLogger().setLevel(logging.INFO)
logging.getLogger("app").info("importing")

def lambda_handler(event, context):
    logging.getLogger("app").info("handling")
    if event["path"] == "/bytes":
        return {"statusCode": http.HTTPStatus.CREATED, "body": base64.b64encode(b"ok"), "isBase64Encoded": True}
    if event["path"] == "/main-thread":
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        return database.execute("select 7").fetchone()
    if event["path"] == "/async":
        return asyncio.sleep(0, "ok")
    return [event["headers"].get("Host"), event["headers"]["host"], event["queryStringParameters"],
            event.get("queryStringParameters", {}), decimal.Decimal("2"), decimal.Decimal("2.5")]
`}, nil)
		p.get("/").is(http.StatusOK, `["example.com", "example.com", null, {}, 2, 2.5]`)
		p.awaitLog("[INFO] importing")
		p.awaitLog("[" + requestID + "] [INFO] handling")
		p.get("/bytes").is(http.StatusCreated, "ok")
		p.get("/async").is(http.StatusOK, `"ok"`)
		p.get("/main-thread").is(http.StatusOK, "[7]")
	})
}

// BenchmarkLambdaColdStart times a load and its first call, as BenchmarkColdStart does for plain handlers.
func BenchmarkLambdaColdStart(b *testing.B) {
	for _, project := range lambdaapps.All {
		b.Run(project.Name, func(b *testing.B) {
			img := map[string]image{"python": plain, "node": node, "exec": bootstrap}[project.Runtime]
			for b.Loop() {
				b.StopTimer()
				p := start(b, img)
				must(b, os.CopyFS(p.codeDir, os.DirFS(project.Make(b))))
				b.StartTimer()
				p.load(nil, nil)
				p.expectLoaded()
				p.get("/").is(http.StatusOK, "Hello, world, from hello at /")
				b.StopTimer()
				p.terminate()
				p.expectCleanExit()
				b.StartTimer()
			}
		})
	}
}
