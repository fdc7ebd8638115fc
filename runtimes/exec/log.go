package exec

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const (
	// maxLineBytes is where a program's line is broken.
	maxLineBytes = 1 << 20
	// logGrace is how long a call waits for the end of its program's standard
	// error, which a daemon may hold open.
	logGrace = 50 * time.Millisecond
)

func logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "simmer: "+format+"\n", args...)
}

// logCallf is logf for a message about one call.
func logCallf(id, format string, args ...any) {
	copyToLog(id, strings.NewReader("simmer: "+fmt.Sprintf(format, args...)))
}

// openCallLog returns the standard error for a call's program, and a function
// to call once that has exited.
func openCallLog(id string) (*os.File, func(), error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer r.Close()
		copyToLog(id, r)
	}()
	return w, func() {
		w.Close()
		select {
		case <-copied:
		case <-time.After(logGrace):
		}
	}, nil
}

// copyToLog writes each line in one piece, so that those of two calls do not mix.
func copyToLog(id string, text io.Reader) {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return bufio.ScanLines(data, atEOF || len(data) == maxLineBytes)
	})
	for lines.Scan() {
		_, _ = os.Stderr.Write(mark(id, lines.Bytes())) // There is nowhere else to say so.
	}
}

// mark returns the line with the request ID in it, and a newline.
func mark(id string, line []byte) []byte {
	var members map[string]json.RawMessage
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &members) != nil {
		return fmt.Appendf(nil, "[%s] %s\n", id, line)
	}
	if members["requestId"] != nil {
		return fmt.Appendf(nil, "%s\n", line)
	}
	separator := ","
	if len(members) == 0 {
		separator = ""
	}
	// Encoding it afresh would reorder it. The router passes on only IDs that %q quotes as JSON does.
	return fmt.Appendf(nil, "{\"requestId\":%q%s%s\n", id, separator, line[1:])
}
