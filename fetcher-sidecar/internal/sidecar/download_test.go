package sidecar

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/testutil/certtest"
)

// stored returns a claim for content, from a store with that certificate and handler.
func stored(t *testing.T, certificate *tls.Certificate, content []byte, handler http.HandlerFunc) *rpc.ClaimRequest {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
	store := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/namespaces/shop/blobs/"+digest || r.Header.Get("Authorization") != "Bearer ticket" {
			t.Errorf("the store was asked for %s with %v", r.URL, r.Header)
		}
		handler(w, r)
	}))
	store.TLS, store.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{*certificate}}, log.New(io.Discard, "", 0)
	store.StartTLS()
	t.Cleanup(store.Close)
	req := hello()
	req.Source = &rpc.Source{Blob: &rpc.Blob{
		Address: store.Listener.Addr().String(), Namespace: "shop", Digest: digest, Size: int64(len(content)), Ticket: "ticket",
	}}
	return req
}

func (p *pod) wantOnly(names ...string) {
	p.t.Helper()
	var got []string
	for _, name := range must(filepath.Glob(p.shared("[^.]*"))) {
		got = append(got, filepath.Base(name))
	}
	if strings.Join(got, " ") != strings.Join(names, " ") {
		p.t.Errorf("the volume holds %q, want %q", got, names)
	}
}

func TestDownloadOutlastsARestartOfTheStoreUnderANewRoot(t *testing.T) {
	p, next := newLoaderPod(t), certtest.NewAuthority()
	l := p.dialLoader("spare")
	must(p.poolctl.Trust(p.ctx, &rpc.TrustRequest{Roots: next.PEM}))
	content := zipped("wrapper/hello.py", "code").GetArchive()
	var tries atomic.Int32
	p.claim(stored(t, next.Issue(principal.Store), content, func(w http.ResponseWriter, _ *http.Request) {
		switch tries.Add(1) {
		case 1:
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			w.Write(content[:len(content)/2])
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			w.Write(content)
		}
	}))
	l.receive()
	p.wantFile("deployarchive/hello.py", "code")
	p.wantOnly("deployarchive")
}

func TestPoolctlHearsWhileTheStoreIsSilentAndWhenItAnswers(t *testing.T) {
	t.Parallel()
	p := newLoaderPod(t)
	l := p.dialLoader("spare")
	var tries atomic.Int32
	back := make(chan struct{})
	req := stored(t, p.ca.Issue(principal.Store), []byte("code"), func(w http.ResponseWriter, r *http.Request) {
		if tries.Add(1) == 1 {
			<-r.Context().Done() // Its node has frozen.
			return
		}
		<-back
		w.Write([]byte("code"))
	})
	req.Source.Blob.FileName, req.Claim.LoadTimeout = "hello.py", durationpb.New(time.Minute)
	p.claim(req)
	got := p.watchUntil(func(s *rpc.FetcherStatus) bool { return s.GetStore() != nil })
	if got.GetState() != rpc.FetcherStatus_LOADING || !strings.Contains(got.GetStore().GetError(), "no answer for 10s") {
		t.Errorf("got %v, want a load that tells of the store's silence", got)
	}
	close(back)
	p.watchUntil(func(s *rpc.FetcherStatus) bool { return s.GetStore().GetError() == "" })
	l.receive()
	p.wantFile("deployarchive/hello.py", "code")
}

func TestBlobOfOneFileIsPutInAFolderForALoader(t *testing.T) {
	p := newLoaderPod(t)
	l := p.dialLoader("spare")
	req := stored(t, p.ca.Issue(principal.Store), []byte("code"), reply(http.StatusOK, "code"))
	req.Source.Blob.FileName = "hello.py"
	p.claim(req)
	l.receive()
	p.wantFile("deployarchive/hello.py", "code")
	p.wantOnly("deployarchive")
}

func TestBlobLiesAsFissionsImagesExpect(t *testing.T) {
	jar := string(zipped("META-INF/MANIFEST.MF", "").GetArchive())
	for _, test := range []struct{ content, fileName, at, want string }{
		{"code", "hello.py", "deployarchive", "code"},
		{jar, "", "deployarchive", jar},
		{string(zipped("hello.py", "code").GetArchive()), "", "deployarchive/hello.py", "code"},
	} {
		p, _ := newFissionPod(t, Config{}, onSpecialize(reply(http.StatusOK, "")))
		req := stored(t, p.ca.Issue(principal.Store), []byte(test.content), reply(http.StatusOK, test.content))
		req.Source.Blob.FileName = test.fileName
		p.claim(req)
		p.await(serving)
		p.wantFile(test.at, test.want)
		p.wantOnly("deployarchive")
	}
}

func TestFailedDownloadSaysWhyAndLeavesNothing(t *testing.T) {
	crawl := func(w http.ResponseWriter, r *http.Request) {
		w.Write([]byte("c"))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	for name, test := range map[string]struct {
		identity, fileName string
		handler            http.HandlerFunc
		reason             api.Reason
		summary            string
	}{
		"altered":    {principal.Store, "", reply(http.StatusOK, "evil"), api.ReasonChecksumMismatch, "checksum"},
		"too long":   {principal.Store, "", reply(http.StatusOK, "code and more"), api.ReasonChecksumMismatch, "checksum"},
		"lost":       {principal.Store, "", reply(http.StatusNotFound, ""), api.ReasonSourceNotFound, "send it again"},
		"denied":     {principal.Store, "", reply(http.StatusForbidden, ""), api.ReasonStoreUnavailable, "ticket"},
		"down":       {principal.Store, "", reply(http.StatusServiceUnavailable, ""), api.ReasonStoreUnavailable, "network policies"},
		"impostor":   {principal.Router, "", reply(http.StatusOK, "code"), api.ReasonStoreUnavailable, "could not be fetched"},
		"slow":       {principal.Store, "", crawl, api.ReasonLoadTimeout, "arrived in time"},
		"no archive": {principal.Store, "", reply(http.StatusOK, "code"), api.ReasonInvalidSource, "not a zip"},
		"bad name":   {principal.Store, "../x", reply(http.StatusOK, "code"), api.ReasonInvalidSource, `"../x"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newLoaderPod(t)
			p.dialLoader("spare")
			req := stored(t, p.ca.Issue(test.identity), []byte("code"), test.handler)
			req.Source.Blob.FileName, req.Claim.LoadTimeout = test.fileName, durationpb.New(3*time.Second)
			p.claim(req)
			p.awaitFailure(test.reason, test.summary)
			p.wantOnly()
		})
	}
}
