package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routepath"
)

// requestFlags are the flags that shape the request of function invoke.
type requestFlags struct {
	method, path, data string
	headers, query     []string
}

func (f *requestFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.method, "method", "X", "", "HTTP method (default: GET, or POST with --data, if the route allows it)")
	flags.StringVar(&f.path, "path", "", "Whole path to request, with any query (default: the route's, or /)")
	flags.StringArrayVarP(&f.query, "query", "q", nil, "Query parameter as NAME=VALUE, not yet escaped; may be repeated")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "Header as 'Name: value'; may be repeated")
	flags.StringVarP(&f.data, "data", "d", "", "Body: the text itself, @FILE, or @- for standard input")
}

// build makes as much of the request as the flags give. The caller closes its body.
func (f *requestFlags) build(ctx context.Context, stdin io.Reader) (*http.Request, error) {
	method := http.MethodGet
	if f.data != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(strings.ToUpper(f.method), method), "", http.NoBody)
	if err != nil {
		return nil, usagef("--method %q is not an HTTP method", f.method)
	}
	request.URL, err = f.target()
	if err != nil {
		return nil, err
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, usagef("--header %q must be one line of the form 'Name: value'", header)
		}
		request.Header.Add(name, strings.TrimSpace(value))
	}
	request.Host = request.Header.Get("Host")
	if f.data == "" {
		return request, nil
	}
	contentType, err := f.setBody(request, stdin)
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", cmp.Or(contentType, "application/octet-stream"))
	}
	return request, err
}

func (f *requestFlags) target() (*url.URL, error) {
	target := &url.URL{}
	if f.path != "" {
		var err error
		target, err = url.ParseRequestURI(f.path)
		if err != nil || !strings.HasPrefix(f.path, "/") {
			return nil, usagef(`--path %q must start with "/" and be escaped as in a URL`, f.path)
		}
	}
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	for _, parameter := range f.query {
		name, value, _ := strings.Cut(parameter, "=")
		if target.RawQuery != "" {
			target.RawQuery += "&"
		}
		target.RawQuery += url.Values{name: {value}}.Encode()
	}
	return target, nil
}

// setBody gives request its body, and returns the body's type if that is evident.
func (f *requestFlags) setBody(request *http.Request, stdin io.Reader) (contentType string, err error) {
	path, isFile := strings.CutPrefix(f.data, "@")
	switch {
	case !isFile:
		request.Body, request.ContentLength = io.NopCloser(strings.NewReader(f.data)), int64(len(f.data))
		if json.Valid([]byte(f.data)) {
			return "application/json", nil
		}
		return "text/plain; charset=utf-8", nil
	case path == "-":
		request.Body = io.NopCloser(stdin)
		return "", nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("read --data: %w", err)
	}
	if info.IsDir() {
		return "", fmt.Errorf("read --data: %s is a folder, not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read --data: %w", err)
	}
	request.Body, request.ContentLength = file, info.Size()
	return mime.TypeByExtension(filepath.Ext(path)), nil
}

// aim completes request from the first of routes that can carry it, and returns that route's name.
func (f *requestFlags) aim(request *http.Request, routes []v1alpha1.Route) (string, error) {
	var objections []string
	for _, route := range routes {
		spec := &route.Spec
		if objection := f.objectionTo(&route, request); objection != "" {
			objections = append(objections, fmt.Sprintf("route %s (%s %s%s) %s", route.Name, methodsOf(spec), spec.Host, pathOf(spec), objection))
			continue
		}
		if !allows(spec, request.Method) {
			request.Method = spec.Methods[0]
		}
		request.URL.Path = cmp.Or(request.URL.Path, spec.Path, spec.Prefix)
		request.Host = cmp.Or(request.Host, spec.Host)
		return route.Name, nil
	}
	return "", fmt.Errorf("no route of the function takes this call:\n  %s", strings.Join(objections, "\n  "))
}

// objectionTo says why route cannot carry request, or returns "".
func (f *requestFlags) objectionTo(route *v1alpha1.Route, request *http.Request) string {
	pattern, problems := routepath.Compile(&route.Spec)
	// The path of a route that lost a conflict leads to some other function.
	status := stateOf(route.Status.Conditions, route.Status.ObservedGeneration, route.Generation, routeOnItsWay...)
	host := (&url.URL{Host: request.Host}).Hostname()
	switch {
	case len(problems) > 0:
		return "is invalid: " + problems.ToAggregate().Error()
	case status.hopeless:
		return "is not served: " + status.String()
	case f.method != "" && !allows(&route.Spec, request.Method):
		return "does not allow " + request.Method
	case host != "" && route.Spec.Host != "" && !strings.EqualFold(host, route.Spec.Host):
		return "is not for the host " + host
	case f.path == "" && len(pattern.Params) > 0:
		return "has parameters: give the whole path with --path"
	case f.path != "" && !matches(pattern, route.Spec.Prefix != "", request.URL):
		return "does not match " + request.URL.Path
	}
	return ""
}

func allows(spec *v1alpha1.RouteSpec, method string) bool {
	return len(spec.Methods) == 0 || slices.Contains(spec.Methods, method)
}

func matches(pattern routepath.Pattern, isPrefix bool, target *url.URL) bool {
	parts := strings.Split(target.EscapedPath(), "/")[1:]
	if len(parts) < len(pattern.Segments) || len(parts) > len(pattern.Segments) && !isPrefix {
		return false
	}
	for i, segment := range pattern.Segments {
		text, err := url.PathUnescape(parts[i])
		if _, ok := segment.Capture(nil, text); err != nil || !ok {
			return false
		}
	}
	return true
}
