package exec

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"

	"simmer.dev/simmer/api"
)

// A callError is an answer that the loader gives in the function's place.
type callError struct {
	status  int
	reason  api.Reason
	message string
}

func (e *callError) Error() string { return e.message }

func (e *callError) response(requestID string) *http.Response {
	// Strings always encode.
	body, _ := json.Marshal(map[string]string{"reason": string(e.reason), "message": e.message, "requestId": requestID})
	return &http.Response{
		StatusCode:    e.status,
		Header:        http.Header{"Content-Type": {"application/json"}, api.HeaderError: {string(e.reason)}},
		ContentLength: int64(len(body)),
		Body:          io.NopCloser(bytes.NewReader(body)),
	}
}

func hasNoBody(status int) bool {
	return status == http.StatusNoContent || status == http.StatusNotModified
}

// writeResponse sends r as its body comes, and closes that. It calls release
// once the function is done, with the last byte still unsent. After an error the
// response is unfinished, so the caller cannot take it for a whole one.
//
// Here and below, w keeps its first error for Flush.
func writeResponse(w *bufio.Writer, method string, r *http.Response, release func()) error {
	for _, name := range []string{"Connection", "Keep-Alive", "Transfer-Encoding", "Content-Length"} {
		r.Header.Del(name)
	}
	switch {
	case hasNoBody(r.StatusCode):
	case r.ContentLength >= 0:
		r.Header.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
	default:
		r.Header.Set("Transfer-Encoding", "chunked")
	}

	var last bytes.Buffer
	var err error
	switch {
	case hasNoBody(r.StatusCode) || r.ContentLength == 0 || method == http.MethodHead:
		writeHead(&last, r)
	case r.ContentLength > 0:
		writeHead(w, r)
		err = writeSized(w, &last, r)
	default:
		writeHead(w, r)
		chunks := httputil.NewChunkedWriter(w)
		_, err = io.Copy(chunks, flushBeforeRead{r.Body, w})
		if err == nil {
			last.WriteString("0\r\n")
			err = r.Trailer.Write(&last)
			last.WriteString("\r\n")
		}
	}
	r.Body.Close()
	if err != nil {
		return err
	}
	release()
	_, _ = last.WriteTo(w)
	return w.Flush()
}

func writeHead(w io.Writer, r *http.Response) {
	fmt.Fprintf(w, "HTTP/1.1 %d %s\r\n", r.StatusCode, http.StatusText(r.StatusCode))
	_ = r.Header.Write(w)
	fmt.Fprint(w, "\r\n")
}

// writeSized writes the body to w, but its last byte to last.
func writeSized(w *bufio.Writer, last io.Writer, r *http.Response) error {
	body := flushBeforeRead{r.Body, w}
	// Hiding ReadFrom keeps w from being flushed in the middle of its own method.
	_, err := io.CopyN(struct{ io.Writer }{w}, body, r.ContentLength-1)
	if err == nil {
		_, err = io.CopyN(last, r.Body, 1)
	}
	if errors.Is(err, io.EOF) {
		return errors.New("wrote less than its Content-Length")
	}
	if err != nil {
		return err
	}
	// A program's failure shows only at the end of its output.
	n, err := io.Copy(io.Discard, io.LimitReader(r.Body, 1))
	if n > 0 {
		return errors.New("wrote more than its Content-Length")
	}
	return err
}

// writeTunnel sends a response that switches protocols, and all that follows it.
func writeTunnel(w *bufio.Writer, r *http.Response) {
	defer r.Body.Close()
	writeHead(w, r)
	_, _ = io.Copy(struct{ io.Writer }{w}, flushBeforeRead{r.Body, w}) // Either end may hang up.
	_ = w.Flush()
}

// flushBeforeRead sends what has been written before it waits for more.
type flushBeforeRead struct {
	body io.Reader
	w    *bufio.Writer
}

func (f flushBeforeRead) Read(p []byte) (int, error) {
	if err := f.w.Flush(); err != nil {
		return 0, err
	}
	return f.body.Read(p)
}
