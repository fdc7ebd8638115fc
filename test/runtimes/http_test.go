package runtimes_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
)

func TestCallWithoutTheTokenIsRefused(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		for _, header := range []string{"X-Other: 1", "X-Simmer-Token: ", "X-Simmer-Token: instance-tokeN", "X-Simmer-Token: é"} {
			c := p.connect()
			c.write("GET /refused HTTP/1.1\r\nHost: pod\r\n" + header + "\r\n\r\n")
			c.reply().is(http.StatusForbidden, "")
			c.expectClosed()
		}
		lacks(t, "the log", p.log(), "entered")
	})
}

func TestFunctionSeesTheRequestButNotTheRoutersHeaders(t *testing.T) {
	forEach(t, interpreters, func(t *testing.T, img image) {
		large := strings.Repeat("x", 120<<10)
		c := serveProbe(t, img, nil).connect().send("PROPFIND /inspect//a%0Ab?q=%C3%A9+%26", "",
			"X-Simmer-Params: userID=Zo%C3%AB+%26+co&empty=", "Expect: 100-continue",
			"X-Many: 1", "x-many: 2", "Cookie: a=1", "Cookie: b=2", "X-Text: 日本à", "X-Large: "+large,
			"Connection: Upgrade", "Upgrade: h2c")
		c.head().is(http.StatusContinue, "")
		var got message
		must(t, json.Unmarshal([]byte(c.reply().body), &got))
		equal(t, "the request", got, message{
			"method": "PROPFIND",
			"q":      "é &",
			"params": message{"userID": "Zoë & co", "empty": ""},
			"headers": message{
				"host": "example.com", "x-fission-request-id": requestID, "connection": "Upgrade", "upgrade": "h2c",
				"x-many": "1, 2", "cookie": "a=1; b=2", "x-text": "日本à", "x-large": large,
			},
		})
		c.call("GET /", "").isOK()
	})
}

func TestTextInAResponseHeaderNeverFailsTheCall(t *testing.T) {
	check := func(t *testing.T, img image, code files) {
		header := serve(t, img, code, nil).connect().call("GET /", "").Header
		equal(t, "the headers", []string{header.Get("A"), header.Get("B")}, []string{"\xe9", "日本"})
	}
	forEach(t, pythons, func(t *testing.T, img image) {
		check(t, img, files{"f.py": `def main(): return "ok", {"A": "é", "B": "日本"}`})
	})
	check(t, node, files{"f.js": `module.exports = async () => ({body: "ok", headers: {A: "é", B: "日本"}})`})
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		for request, status := range map[string]int{
			"nonsense\r\n\r\n": http.StatusBadRequest,
			"POST / HTTP/1.1\r\nHost: pod\r\nContent-Length: -1\r\n\r\n":        http.StatusBadRequest,
			"GET / HTTP/1.1\r\nX: " + strings.Repeat("x", 128<<10) + "\r\n\r\n": http.StatusRequestHeaderFieldsTooLarge,
		} {
			c := p.dial()
			c.write(request)
			equal(t, "the status", c.head().StatusCode, status)
		}
		p.get("/").isOK()
	})
}

func TestFullInstanceRunsNothing(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"concurrency": 2})
		waiting := p.connect().send("GET /wait", "")
		p.awaitLog("entered /wait")
		stream := p.connect().send("GET /events", "").head().next("first\n")

		small := p.connect()
		small.call("POST /refused", strings.Repeat("x", 64<<10)).isNotRun("full")
		small.expectClosed()
		p.connect().call("POST /refused", "", "Content-Length: 1000000", "Expect: 100-continue").isNotRun("full")
		lacks(t, "the log", p.log(), "/refused")

		p.openGate()
		waiting.reply().isOK()
		stream.rest().is(http.StatusOK, "second\n")
		p.get("/").isOK()
	})
}

func TestSlotIsFreeByTheLastByte(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"concurrency": 1})
		p.openGate()
		first, second := p.connect(), p.connect()
		for _, call := range []string{"GET /", "HEAD /", "HEAD /ticks", "GET /events", "GET /sized-stream", "GET /throw"} {
			for range 30 {
				equal(t, call+" refused", first.call(call, "").Header.Get("X-Simmer-Not-Run"), "")
				second.call("GET /", "").isOK()
			}
		}
		large := first.send("GET /large", "").head()
		p.get("/").isNotRun("full")
		large.rest()
		second.call("GET /", "").isOK()
	})
}

func TestRequestBodiesArriveWholeOrAreSkipped(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		c := serveProbe(t, img, nil).connect()
		c.call("POST /echo", "\x00\xff\r\n").is(http.StatusOK, "\x00\xff\r\n")

		large := strings.Repeat("0123456789", 300_000)
		c.send("PUT /echo", "", "Transfer-Encoding: chunked", "Expect: 100-continue").head().is(http.StatusContinue, "")
		c.write(chunked("a", large) + "0\r\nTrailer: 1\r\n\r\n")
		c.reply().is(http.StatusOK, "a"+large)

		const unparsed = "Content-Type: image/png"
		c.call("POST /", "unread", unparsed).isOK()
		c.call("POST /", "", unparsed, "Transfer-Encoding: chunked").isOK()
		c.write(chunked(large, ""))
		c.call("GET /", "").isOK()
	})
}

func TestJSONBodyIsParsedOrRefused(t *testing.T) {
	forEach(t, interpreters, func(t *testing.T, img image) {
		c := serveProbe(t, img, nil).connect()
		contains(t, "the message", c.call("POST /json", "{oops", jsonType).isError(http.StatusBadRequest, api.ReasonBadRequest), "not valid JSON")
		var got message
		must(t, json.Unmarshal([]byte(c.call("POST /json", "\ufeff[\"é\"]\r\n", jsonType).body), &got))
		equal(t, "the body", got, message{"got": []any{"é"}})
	})
}

func TestResponseHeadersStayText(t *testing.T) {
	forEach(t, interpreters, func(t *testing.T, img image) {
		c := serveProbe(t, img, nil).connect()
		r := c.call("GET /headers?text=%E6%97%A5", "").is(http.StatusOK, "ok")
		equal(t, "the cookies", r.Header["Set-Cookie"], []string{"a=1", "b=2"})
		equal(t, "the header", r.Header.Get("X-Text"), "日")

		r = c.call("GET /headers?text=a%0D%0AX-Second:+b", "")
		r.isError(http.StatusInternalServerError, api.ReasonFunctionError)
		equal(t, "the failed response's cookies", r.Header["Set-Cookie"], nil)
		equal(t, "the length for HEAD", c.call("HEAD /", "").is(http.StatusOK, "").ContentLength, 2)
		c.call("GET /", "").isOK()
	})
}

func TestExceptionIsLoggedAndNotShown(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		c := p.connect()
		r := c.call("GET /throw", "")
		contains(t, "the message", r.isError(http.StatusInternalServerError, api.ReasonFunctionError), "log")
		lacks(t, "the response", r.body, "secret")
		p.awaitLog("secret exception text")
		contains(t, "the log", p.log(), "request "+requestID+" failed", "probe.")
		lacks(t, "the log", p.log(), "flask/app.py")
		c.call("GET /", "").isOK()
	})
}

func TestStreamThatFailsBreaksItsConnection(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		broken := p.connect().send("GET /broken-stream", "").head().next("first\n")
		p.openGate()
		for _, r := range []reply{broken, p.connect().send("GET /short-stream", "").head()} {
			if _, err := io.ReadAll(r.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("the stream ended with %v, want it cut short", err)
			}
		}
		p.awaitLog("secret exception text")
		eventually(t, "no call is left", func() bool { return p.retire(0) })
	})
}

func TestCallersDepartureReachesTheFunction(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		stream := p.connect()
		stream.send("GET /ticks", "").head().next("tick\n")
		must(t, stream.CloseWrite())
		p.awaitLog("stream closed")

		upload := p.connect().send("POST /echo", "", "Content-Length: 100", "Expect: 100-continue")
		upload.head().is(http.StatusContinue, "")
		must(t, upload.CloseWrite())
		eventually(t, "no call is left", func() bool { return p.retire(0) })
		lacks(t, "the log", p.log(), "failed")
	})
}

func TestAbandonedCallKeepsItsSlotWhileItRuns(t *testing.T) {
	forEach(t, lasting, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"concurrency": 1})
		abandoned := p.connect().send("GET /wait", "")
		p.awaitLog("entered /wait")
		must(t, abandoned.CloseWrite())
		p.get("/").isNotRun("full")
		p.openGate()
		eventually(t, "the slot is free", func() bool { return p.get("/").StatusCode == http.StatusOK })
	})
}

func TestIdleConnectionStaysOpen(t *testing.T) {
	t.Parallel()
	var idle []*conn
	for _, img := range allImages {
		idle = append(idle, serveProbe(t, img, nil).connect())
	}
	time.Sleep(6500 * time.Millisecond) // Node's default would close it after 5 or 6 seconds.
	for _, c := range idle {
		c.call("GET /", "").isOK()
	}
}
