package fission

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/fetcher-sidecar/internal/instance"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/prose"
	"simmer.dev/simmer/runtimes"
)

const (
	// probePath is a path that no server has a reason to know.
	probePath    = "/simmer-protocol-check"
	probeTimeout = 5 * time.Second
	// bodyTimeout is how long a body may lag behind its status.
	bodyTimeout = time.Second
	// maxResponseBytes limits the headers and body read from the runtime.
	maxResponseBytes = 64 << 10
)

// specializeRequest is the body of version 2. The names' case matters, and
// Python's runtimes fail if functionName is absent rather than empty.
type specializeRequest struct {
	FilePath         string           `json:"filepath"`
	FunctionName     string           `json:"functionName"`
	URL              string           `json:"url"`
	FunctionMetadata functionMetadata `json:"FunctionMetadata"`
	EnvVersion       int              `json:"envVersion"`
}

type functionMetadata struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	UID       string `json:"uid"`
}

// An answer is a response from the runtime, or the reason why there was none.
type answer struct {
	status int
	body   string
	err    error
}

// hungUp reports whether the runtime closed the connection instead of answering.
func (a answer) hungUp() bool {
	return errors.Is(a.err, io.ErrUnexpectedEOF) || errors.Is(a.err, syscall.ECONNRESET) || errors.Is(a.err, syscall.EPIPE)
}

// sendProbe learns what the server says to a request that means nothing to it,
// to compare with what it says to specialize. It is a GET, sent while the pod is
// spare, so it changes nothing, reaches no function and delays no call.
func (r *Runtime) sendProbe(ctx context.Context, conn net.Conn) answer {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return exchange(ctx, conn, http.MethodGet, probePath, "", nil)
}

// specialize asks the runtime, once, to load the code that Place left.
func (r *Runtime) specialize(ctx context.Context, req *rpc.ClaimRequest, probe answer) *rpc.Failure {
	path, contentType, body := "/specialize", "text/plain", []byte(nil)
	if !r.v1 {
		claim := req.GetClaim()
		path, contentType = "/v2/specialize", "application/json"
		body, _ = json.Marshal(specializeRequest{ // Strings and numbers always encode.
			FilePath:         filepath.Join(r.volume.Name(), r.codeName()),
			FunctionName:     req.GetHandler(),
			FunctionMetadata: functionMetadata{claim.GetFunctionName(), claim.GetFunctionNamespace(), claim.GetFunctionUid()},
			EnvVersion:       2,
		})
	}
	conn, err := r.dial(ctx)
	if err != nil {
		return instance.ExitedWhileLoading()
	}
	got := exchange(ctx, conn, http.MethodPost, path, contentType, body)

	switch {
	case got.hungUp() && probe.err == nil:
		return instance.Failure(api.ReasonRuntimeExited,
			"the runtime hung up while loading the function; check spec.handler, and that the code neither crashes nor passes the pool's memory limit when it is loaded", "")
	case got.err != nil:
		return r.mismatch("does not answer in HTTP", got.err.Error())
	case isUnknownRequest(got.status):
		return r.mismatch(fmt.Sprintf("answers %d to POST %s", got.status, path), got.body)
	case got.status < 500 && got.body != "" && got.status == probe.status && got.body == strings.ReplaceAll(probe.body, probePath, path):
		// Not for 5xx: Flask has one page for "no function yet" and for a failed import.
		return r.mismatch("gives POST "+path+" the same answer as any other request", got.body)
	case got.status < 300 && isWebPage(got.body):
		return r.mismatch("answers POST "+path+" with a web page", got.body)
	case got.status < 300:
		return nil
	default:
		return instance.Failure(api.ReasonLoadFailed, fmt.Sprintf(
			"the runtime could not load the function (HTTP %d); check the code and spec.handler against the function's status and the pod's log", got.status), got.body)
	}
}

// isUnknownRequest reports whether status is how an ordinary server turns away
// a POST that it was not written for.
func isUnknownRequest(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusUnsupportedMediaType, http.StatusUpgradeRequired, http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return true
	}
	return status/100 == 3
}

// isWebPage goes by the body, because Flask labels even an empty one text/html.
func isWebPage(body string) bool {
	body = strings.ToLower(body)
	return strings.Contains(body, "<!doctype html") || strings.Contains(body, "<html")
}

func (r *Runtime) mismatch(symptom, detail string) *rpc.Failure {
	other := api.ProtocolV1
	if r.v1 {
		other = api.ProtocolV2
	}
	return instance.Failure(api.ReasonProtocolMismatch, fmt.Sprintf(
		"the pool's image does not speak Fission's protocol: port %d %s; annotate the pool with %s: %s to run functions with Simmer's loader, or with %s: %s if it is a Fission image of that version",
		r.address.Port(), symptom, api.AnnotationRuntime, prose.List(runtimes.Names(), "or"), api.AnnotationProtocol, other), detail)
}

// exchange sends one request on conn and closes it. It does without http.Client,
// whose retries, redirects, proxies and goroutines are all unwanted here.
func exchange(ctx context.Context, conn net.Conn, method, path, contentType string, body []byte) answer {
	hangUp := func() { conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	req, err := http.NewRequest(method, "http://"+conn.RemoteAddr().String()+path, bytes.NewReader(body))
	if err != nil {
		return answer{err: err}
	}
	req.Close = true
	req.Header.Set("User-Agent", api.FetcherName)
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	if err := req.Write(conn); err != nil {
		return answer{err: err}
	}
	responses := bufio.NewReader(io.LimitReader(conn, maxResponseBytes))
	for {
		resp, err := http.ReadResponse(responses, req) //nolint:bodyclose // hangUp does; Close would read to the end.
		if err != nil {
			return answer{err: err}
		}
		if resp.StatusCode < http.StatusOK {
			continue
		}
		defer time.AfterFunc(bodyTimeout, hangUp).Stop()
		// The status stands even if the body is cut short.
		text, _ := io.ReadAll(io.LimitReader(resp.Body, instance.MaxDetailBytes+1))
		return answer{status: resp.StatusCode, body: string(text)}
	}
}
