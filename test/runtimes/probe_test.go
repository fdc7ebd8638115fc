package runtimes_test

// This file lets the test binary stand in for two programs, so that they need no
// build of their own and run under the race detector.

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"simmer.dev/simmer/runtimes/supervisor"
)

func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "supervisor":
		os.Exit(supervisor.Main(os.Args[2:]))
	case "probe-server":
		log.Fatal(http.ListenAndServe("localhost:"+os.Getenv("PORT"), http.HandlerFunc(probe)))
	default:
		m.Run()
	}
}

// self is the test binary, which is also the supervisor.
var self, _ = os.Executable()

var testEnv = []string{"TEST_BINARY=" + self, "GORACE=atexit_sleep_ms=0 halt_on_error=1"}

func execImage(handler string) image {
	return image{name: "exec " + strings.TrimSuffix(handler, ":"), runtime: "exec", handler: handler}
}

// probe answers the same paths as testdata/probe.py.
func probe(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	send := func(text string) {
		fmt.Fprint(w, text)
		_ = control.Flush()
	}
	waitForGate := func() {
		for _, err := os.Stat("gate"); err != nil; _, err = os.Stat("gate") {
			time.Sleep(2 * time.Millisecond)
		}
	}
	fmt.Println("entered", r.URL.Path)
	switch r.URL.Path {
	case "/wait":
		waitForGate()
		fmt.Fprint(w, "ok")
	case "/spin":
		select {}
	case "/throw":
		panic("secret exception text")
	case "/exit":
		os.Exit(3)
	case "/echo":
		body, _ := io.ReadAll(r.Body)
		w.Write(body)
	case "/large":
		w.Write(bytes.Repeat([]byte("x"), 32<<20))
	case "/events", "/broken-stream":
		send("first\n")
		waitForGate()
		if r.URL.Path == "/broken-stream" {
			panic("secret exception text")
		}
		send("second\n")
	case "/ticks":
		for ; r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			send("tick\n")
		}
		fmt.Println("stream closed")
	case "/sized-stream", "/short-stream":
		w.Header().Set("Content-Length", map[string]string{"/sized-stream": "2", "/short-stream": "3"}[r.URL.Path])
		send("o")
		send("k")
	case "/environment":
		fmt.Fprintln(os.Stderr, "to stderr")
		data, _ := os.ReadFile("data.txt")
		fmt.Fprint(w, os.Getenv("GREETING")+" "+string(data))
	case "/inspect//a/b":
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "X-Sum")
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, r.Method, " ", r.Host, r.RequestURI, " ", r.Header)
		w.Header().Set("X-Sum", "7")
	default:
		if r.Header.Get("Sec-WebSocket-Key") == "" || r.Host == "example.com" {
			fmt.Fprint(w, "ok")
		} else if ws, err := websocket.Accept(w, r, nil); err == nil {
			echo := websocket.NetConn(r.Context(), ws, websocket.MessageText)
			fmt.Fprint(echo, "welcome")
			_, _ = io.Copy(echo, echo)
			echo.Close()
		}
	}
}
