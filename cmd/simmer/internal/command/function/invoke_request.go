package function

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
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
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
		return nil, clierr.Usagef("--method %q is not an HTTP method", f.method)
	}
	request.URL, err = f.target()
	if err != nil {
		return nil, err
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, clierr.Usagef("--header %q must be one line of the form 'Name: value'", header)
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
			return nil, clierr.Usagef(`--path %q must start with "/" and be escaped as in a URL`, f.path)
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
