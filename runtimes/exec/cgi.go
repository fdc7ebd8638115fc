package exec

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"simmer.dev/simmer/api"
)

// environment returns the variables of one call: those of RFC 3875, and of
// Fission's binary environment.
func environment(inherited []string, r *http.Request) ([]string, error) {
	vars := headerVariables(r)
	// A caller's header must not replace a setting, such as HTTP_TIMEOUT.
	for _, pair := range inherited {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = value
	}
	params, _ := url.ParseQuery(r.Header.Get(headerParams)) // The router encoded them.
	for name := range params {
		vars["PARAM_"+name] = params.Get(name)
	}
	remote, _, _ := net.SplitHostPort(r.RemoteAddr)
	prefix, _ := url.PathUnescape(r.Header.Get(api.HeaderForwardedPrefix)) // A proxy's that is not valid is left out.
	host := url.URL{Host: r.Host}
	maps.Copy(vars, map[string]string{
		"GATEWAY_INTERFACE": "CGI/1.1",
		"SERVER_PROTOCOL":   r.Proto,
		"SERVER_NAME":       host.Hostname(),
		"REMOTE_ADDR":       remote,
		"REQUEST_METHOD":    r.Method,
		"REQUEST_URI":       r.RequestURI,
		"REQUEST_ID":        r.Header.Get(api.HeaderRequestID),
		"SCRIPT_NAME":       prefix,
		"PATH_INFO":         r.URL.Path,
		"QUERY_STRING":      r.URL.RawQuery,
		"CONTENT_TYPE":      r.Header.Get("Content-Type"),
		"CONTENT_LENGTH":    "",
	})
	if r.ContentLength >= 0 {
		vars["CONTENT_LENGTH"] = strconv.FormatInt(r.ContentLength, 10)
	}

	env := make([]string, 0, len(vars))
	for name, value := range vars {
		if strings.ContainsRune(value, 0) {
			return nil, &callError{http.StatusBadRequest, api.ReasonBadRequest, "the path has a NUL byte, which cannot be passed to a program"}
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

func headerVariables(r *http.Request) map[string]string {
	vars := map[string]string{"HTTP_HOST": r.Host}
	for name, values := range r.Header {
		// HTTP_PROXY would send the program's own requests wherever the caller likes,
		// and X_User could pose as an X-User that a gateway vouches for.
		if name == "Proxy" || name == headerParams || strings.Contains(name, "_") {
			continue
		}
		separator := ", "
		if name == "Cookie" {
			separator = "; "
		}
		name = "HTTP_" + strings.ToUpper(name)
		vars[name] = values[0] // Fission keeps the dashes.
		vars[strings.ReplaceAll(name, "-", "_")] = strings.Join(values, separator)
	}
	return vars
}

var headerLine = regexp.MustCompile("^([-!#$%&'*+.^_`|~0-9A-Za-z]+):[ \t]*([^\x00-\x08\x0a-\x1f\x7f]*?)[ \t]*$")

const cgiRemedy = "with a cgi: handler, write lines such as Content-Type: text/plain, an empty line, and then the body"

// readCGIHead reads the headers with which a CGI program's output begins.
func readCGIHead(output *bufio.Reader, r *http.Response) error {
	for size := 0; ; {
		var line []byte
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) && size <= maxHeadBytes {
			var piece []byte
			piece, err = output.ReadSlice('\n')
			line, size = append(line, piece...), size+len(piece)
		}
		switch {
		case size > maxHeadBytes:
			return fmt.Errorf("wrote more than %d KiB of headers; %s", maxHeadBytes>>10, cgiRemedy)
		case errors.Is(err, io.EOF):
			return errors.New("exited before the end of its headers; " + cgiRemedy)
		case err != nil:
			return err
		}
		text := strings.TrimRight(string(line), "\r\n")
		if text == "" {
			return applyCGIHead(r)
		}
		field := headerLine.FindStringSubmatch(text)
		if field == nil {
			return fmt.Errorf("wrote %.60q, which is not a header; %s", text, cgiRemedy)
		}
		r.Header.Add(field[1], field[2])
	}
}

func applyCGIHead(r *http.Response) (err error) {
	if status := r.Header.Get("Status"); status != "" {
		code, _, _ := strings.Cut(status, " ")
		r.StatusCode, err = strconv.Atoi(code)
		if err != nil || r.StatusCode < 200 || r.StatusCode > 599 {
			return fmt.Errorf("wrote the status %.60q; give one from 200 to 599", status)
		}
	} else if r.Header.Get("Location") != "" {
		r.StatusCode = http.StatusFound
	}
	r.Header.Del("Status")
	if length := r.Header.Get("Content-Length"); length != "" {
		r.ContentLength, err = strconv.ParseInt(length, 10, 64)
		if err != nil || r.ContentLength < 0 {
			return fmt.Errorf("wrote the Content-Length %.60q; give a number, or leave it out", length)
		}
	}
	return nil
}
