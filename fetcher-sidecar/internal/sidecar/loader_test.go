package sidecar

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/fetcher-sidecar/internal/loader"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/runtimes/control"
)

const addressFile = ".simmer/control.json"

// A fakeLoader is the loader's end of the control socket, played by the test.
type fakeLoader struct {
	net.Conn
	commands *json.Decoder
}

func newLoaderPod(t *testing.T) *pod {
	return newPod(t, Config{Loader: api.RuntimePython, RuntimePort: 8888})
}

func (p *pod) controlAddress() control.Address {
	return must(control.ReadAddress(p.shared(addressFile)))
}

func (p *pod) dialLoader(state string) *fakeLoader {
	conn := must(control.Dial(p.shared(addressFile)))
	p.t.Cleanup(func() { conn.Close() })
	check(conn.SetDeadline(time.Now().Add(waitTimeout)))
	l := &fakeLoader{conn, json.NewDecoder(conn)}
	l.say(`{"type":"hello","state":"` + state + `"}`)
	return l
}

func (l *fakeLoader) say(line string) {
	must(io.WriteString(l, line+"\n"))
}

func (l *fakeLoader) receive() (command map[string]any) {
	check(l.commands.Decode(&command))
	return command
}

// newLoadingPod returns once the loader has been told to load.
func newLoadingPod(t *testing.T, req *rpc.ClaimRequest) (*pod, *fakeLoader) {
	p := newLoaderPod(t)
	l := p.dialLoader("spare")
	p.await(spare)
	p.claim(req)
	l.receive()
	return p, l
}

func newServingPod(t *testing.T) (*pod, *fakeLoader) {
	p, l := newLoadingPod(t, hello())
	l.say(`{"type":"loaded"}`)
	p.await(serving)
	return p, l
}

func zipped(namesAndContents ...string) *rpc.Source {
	var out bytes.Buffer
	zw := zip.NewWriter(&out)
	for i := 0; i < len(namesAndContents); i += 2 {
		must(io.WriteString(must(zw.Create(namesAndContents[i])), namesAndContents[i+1]))
	}
	check(zw.Close())
	return &rpc.Source{Archive: out.Bytes()}
}

func TestAClaimWaitsForTheLoaderAndReachesItWhole(t *testing.T) {
	p := newLoaderPod(t)
	req := hello()
	req.Handler, req.Claim.SingleUse = "hello.main", true
	p.claim(req)
	p.await(loading)
	l := p.dialLoader("spare")

	want := map[string]any{
		"type": "load", "dir": p.shared("deployarchive"), "handler": "hello.main", "function": "hello", "namespace": "shop",
		"revision": "r1", "token": "secret-token", "concurrency": 16.0, "singleUse": true, "timeoutMs": 45000.0, "env": map[string]any{},
	}
	if diff := cmp.Diff(want, l.receive()); diff != "" {
		t.Errorf("load command (-want +got):\n%s", diff)
	}
	p.wantFile("deployarchive/hello.py", "code")
	l.say(`{"type":"from-a-newer-loader"}`)
	l.say(`{"type":"loaded"}`)
	if got := p.await(serving); got.GetFetchTime().AsDuration() <= 0 || got.GetLoadTime().AsDuration() <= 0 {
		t.Errorf("the status lacks times: %v", got)
	}
	if log := p.log.String(); !strings.Contains(log, `"loading function" namespace=shop function=hello revision=r1`) || strings.Contains(log, "secret-token") {
		t.Errorf("the log should name the function and not its token:\n%s", log)
	}
}

func TestALoneFolderIsKeptOnlyIfTheHandlerNamesIt(t *testing.T) {
	for _, tc := range []struct{ handler, packed, want string }{
		{"", "hello/main.py", "main.py"},
		{"hello.main", "hello/hello.py", "hello.py"},
		{"hello.main", "hello/__init__.py", "hello/__init__.py"},
		{"", "main/__init__.py", "main/__init__.py"},
		{"shop.api.main", "shop/api.py", "shop/api.py"},
		{"shop.api.main", "shop/shop/api.py", "shop/api.py"},
		{"src/index.handler", "src/index.mjs", "src/index.mjs"},
		{"src/index", "src/index.js", "src/index.js"},
		{"server:bin/app", "bin/app", "bin/app"},
		{"bin/run.sh", "bin/run.sh", "bin/run.sh"},
	} {
		req := hello()
		req.Handler, req.Source = tc.handler, zipped(tc.packed, tc.handler)
		p, _ := newLoadingPod(t, req)
		p.wantFile("deployarchive/"+tc.want, tc.handler)
	}
}

func TestABadSourceFailsAndLeavesNothing(t *testing.T) {
	for want, source := range map[string]*rpc.Source{
		`"../evil" leads out`:        files("ok.py", "", "../evil", ""),
		`"/evil" is an absolute`:     zipped("ok.py", "", "/evil", ""),
		"not a zip":                  {Archive: []byte("print()")},
		"either files or an archive": nil,
	} {
		p, req := newLoaderPod(t), hello()
		req.Source = source
		p.claim(req)
		p.awaitFailure(api.ReasonInvalidSource, want)
		if left := must(os.ReadDir(p.cfg.SharedDir)); len(left) != 1 {
			t.Errorf("%s: the volume holds %v, want only the loader", want, left)
		}
	}
}

func TestALoadErrorOutlivesTheLoaderAndTheFetcher(t *testing.T) {
	p, l := newLoadingPod(t, hello())
	l.say(`{"type":"failed","reason":"SyntaxError","summary":"hello.py:2","detail":"Traceback"}`)
	l.Close()
	want := &rpc.Failure{Reason: "SyntaxError", Summary: "hello.py:2", Detail: "Traceback"}
	for range 2 {
		if diff := cmp.Diff(want, p.await(failed).GetFailure(), protocmp.Transform()); diff != "" {
			t.Errorf("failure (-want +got):\n%s", diff)
		}
		p.restart()
	}
}

func TestWhatALoaderSaysIsBounded(t *testing.T) {
	p, l := newLoadingPod(t, hello())
	long := strings.Repeat("語", 5000)
	l.say(`{"type":"failed","reason":"Ready","summary":"` + long + `","detail":"` + long + `"}`)
	if got := p.awaitFailure(api.ReasonLoadFailed, "語…"); len(got.GetSummary()) > 1<<10 || len(got.GetDetail()) > 4<<10 {
		t.Errorf("summary has %d bytes and detail %d", len(got.GetSummary()), len(got.GetDetail()))
	}

	p, l = newServingPod(t)
	if _, err := l.Write(make([]byte, 16<<20)); err == nil {
		t.Error("the fetcher read an endless line")
	}
	p.await(failed)
}

func TestASlowLoadTimesOutForGood(t *testing.T) {
	p, req := newLoaderPod(t), hello()
	l := p.dialLoader("spare")
	req.Claim.LoadTimeout = durationpb.New(50 * time.Millisecond)
	p.claim(req)
	p.awaitFailure(api.ReasonLoadTimeout, "within 50ms; raise spec.loadTimeout")

	l.say(`{"type":"loaded"}`)
	l.hangUp()
	p.awaitFailure(api.ReasonLoadTimeout, "")
}

func TestATimeoutSaysWhatTheLoadWaitedFor(t *testing.T) {
	req := hello()
	req.Claim.LoadTimeout = durationpb.New(time.Second)
	p, l := newLoadingPod(t, req)
	l.say(`{"type":"waiting","summary":"listen on $PORT"}`)
	p.awaitFailure(api.ReasonLoadTimeout, "within 1s; listen on $PORT")
}

func TestStatusSaysWhatTheLoaderChose(t *testing.T) {
	p, l := newLoadingPod(t, hello())
	l.say(`{"type":"loaded","entry":"app.py:app"}`)
	if got := p.await(serving).GetEntry(); got != "app.py:app" {
		t.Errorf("the entry is %q, want app.py:app", got)
	}
}

func TestSerialFunctionLowersOnlyADefaultConcurrencyAndForGood(t *testing.T) {
	for isDefault, want := range map[bool]int32{true: 1, false: 16} {
		req := hello()
		req.Claim.Concurrency, req.Claim.DefaultConcurrency = 16, isDefault
		p, l := newLoadingPod(t, req)
		l.say(`{"type":"loaded","serial":true}`)
		before := p.await(serving).GetClaim().GetConcurrency()
		p.restart()
		p.dialLoader("serving")
		if after := p.await(serving).GetClaim().GetConcurrency(); before != want || after != want {
			t.Errorf("the concurrency is %d, and %d after a restart; want %d", before, after, want)
		}
	}
}

// hangUp returns once the fetcher has dealt with everything that was said.
func (l *fakeLoader) hangUp() {
	check(l.Conn.(*net.UnixConn).CloseWrite())
	must(io.Copy(io.Discard, l))
}

func TestALoaderThatDiesFailsAClaimedPod(t *testing.T) {
	p, l := newLoadingPod(t, hello())
	l.Close()
	p.awaitFailure(api.ReasonRuntimeExited, "while loading")

	p, l = newServingPod(t)
	l.Close()
	p.awaitFailure(api.ReasonRuntimeExited, "after loading")
}

func TestASparePodOutlivesItsLoader(t *testing.T) {
	p := newLoaderPod(t)
	l := p.dialLoader("spare")
	p.await(spare)
	l.say(`{"type":"retired","cause":"terminating"}`)
	p.await(starting)
	l.Close()
	l = p.dialLoader("spare")
	p.await(spare)
	p.claim(hello())
	if got := l.receive()["type"]; got != "load" {
		t.Errorf("the new loader got %v", got)
	}
}

func TestALoaderThatHoldsAnUnrecordedFunctionIsNeverSpare(t *testing.T) {
	p := newLoaderPod(t)
	p.dialLoader("serving")
	p.awaitFailure(api.ReasonLoadInterrupted, "lost its record")
}

func TestARestartMidLoadInterruptsIt(t *testing.T) {
	p, _ := newLoadingPod(t, hello())
	p.restart()
	p.dialLoader("serving").hangUp()
	p.awaitFailure(api.ReasonLoadInterrupted, "restarted while")
}

func TestARestartWhileServingAsksTheLoader(t *testing.T) {
	for state, want := range map[string]rpc.FetcherStatus_State{"serving": serving, "retired": retired, "spare": failed} {
		p, _ := newServingPod(t)
		p.restart()
		p.await(starting)
		l := p.dialLoader(state)
		got := p.await(want)
		if diff := cmp.Diff(hello().GetClaim(), got.GetClaim(), protocmp.Transform()); diff != "" || got.GetLoadTime() != nil {
			t.Errorf("%s: load time %v, claim (-want +got):\n%s", state, got.GetLoadTime(), diff)
		}
		p.claim(hello())
		p.stop()
		if sent, _ := io.ReadAll(l); len(sent) > 0 {
			t.Errorf("%s: the loader was sent %s", state, sent)
		}
	}
}

func TestTheLoaderDecidesWhetherItIsIdle(t *testing.T) {
	p, l := newServingPod(t)
	for _, answer := range []string{"false", "true"} {
		result := make(chan bool)
		go func() {
			result <- must(p.poolctl.Retire(p.ctx, &rpc.RetireRequest{IdleFor: durationpb.New(2 * time.Second)})).GetRetired()
		}()
		if diff := cmp.Diff(map[string]any{"type": "retire", "idleMs": 2000.0}, l.receive()); diff != "" {
			t.Errorf("retire command (-want +got):\n%s", diff)
		}
		l.say(`{"type":"retire-answer","retired":` + answer + `}`)
		if got, want := <-result, answer == "true"; got != want || (p.status().GetState() == retired) != want {
			t.Errorf("the loader said %s, and poolctl heard %v in state %v", answer, got, p.status().GetState())
		}
	}
	l.hangUp()
	p.restart()
	if !p.retire() || p.status().GetState() != retired {
		t.Errorf("got %v after a restart", p.status())
	}
}

func TestAnAnswerCountsEvenIfPoolctlGaveUp(t *testing.T) {
	p, l := newServingPod(t)
	ctx, cancel := context.WithCancel(p.ctx)
	go func() {
		l.receive()
		cancel()
	}()
	_, err := p.poolctl.Retire(ctx, &rpc.RetireRequest{})
	wantCode(t, "retire", err, codes.Canceled)
	l.say(`{"type":"retire-answer","retired":true}`)
	p.await(retired)
}

func TestALoadingPodIsNotIdleAndAStuckOneRetiresItself(t *testing.T) {
	p, l := newLoadingPod(t, hello())
	if p.retire() {
		t.Error("a loading pod was retired")
	}
	l.say(`{"type":"loaded"}`)
	l.say(`{"type":"retired","cause":"stuck"}`)
	l.hangUp()
	p.await(retired)
}

func TestARestartFollowsNoSymlinkThatTheFunctionLeft(t *testing.T) {
	for _, name := range []string{".simmer", ".simmer/loader", addressFile} {
		p, _ := newServingPod(t)
		p.stop()
		check(os.RemoveAll(p.shared(name)))
		check(os.Symlink(p.cfg.StateDir, p.shared(name)))
		before := listing(p.cfg.StateDir)
		p.start()
		p.dialLoader("serving")
		p.await(serving)
		if diff := cmp.Diff(before, listing(p.cfg.StateDir)); diff != "" {
			t.Errorf("%s: the private volume changed (-before +after):\n%s", name, diff)
		}
	}
}

func listing(dir string) map[string]fs.FileMode {
	modes := map[string]fs.FileMode{}
	check(fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		check(err)
		modes[name] = must(d.Info()).Mode()
		return nil
	}))
	return modes
}

func TestAwaitReturnsOnlyWhenAnyUserCanRunTheLoader(t *testing.T) {
	p := newLoaderPod(t)
	p.stop()
	brief, cancel := context.WithTimeout(p.ctx, 20*time.Millisecond)
	defer cancel()
	if loader.Await(brief, p.cfg.SharedDir) == nil {
		t.Error("Await was content with the socket of a fetcher that has stopped")
	}

	check(os.RemoveAll(p.shared(".simmer")))
	p.launch()
	check(loader.Await(p.ctx, p.cfg.SharedDir))
	modes := listing(p.shared(".simmer"))
	for name, want := range map[string]fs.FileMode{".": 0o755, "control.json": 0o644, "loader/__main__.py": 0o644} {
		if modes[name].Perm() != want {
			t.Errorf("%s has mode %v, want %v", name, modes[name], want)
		}
	}
}

func TestOnlyWhoeverReadsTheVolumeIsTakenForTheLoader(t *testing.T) {
	p := newLoaderPod(t)
	earlier := p.controlAddress()
	p.restart()
	for name, key := range map[string]string{"no key": "", "the last fetcher's key": earlier.SupervisorKey} {
		conn := must(net.Dial("unix", p.controlAddress().Socket))
		defer conn.Close()
		check(conn.SetDeadline(time.Now().Add(waitTimeout)))
		must(io.WriteString(conn, key+`{"type":"hello","state":"spare"}`+"\n"))
		if heard, err := io.ReadAll(conn); len(heard) > 0 || os.IsTimeout(err) {
			t.Errorf("a caller with %s heard %q, %v; want the fetcher to hang up", name, heard, err)
		}
		if got := p.status().GetState(); got != starting {
			t.Errorf("a caller with %s made the pod %v", name, got)
		}
	}
	p.dialLoader("spare")
	p.await(spare)
}

// Under gVisor, containers share a volume's files and nothing else on it.
func TestTheVolumeHoldsOnlyFilesAndFolders(t *testing.T) {
	p, _ := newServingPod(t)
	for name, mode := range listing(p.cfg.SharedDir) {
		if !mode.IsRegular() && !mode.IsDir() {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
}
