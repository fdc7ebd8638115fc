// Package secret reads mounted Secrets, and keeps their values out of a log.
package secret

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"simmer.dev/simmer/internal/x/redact"
	"simmer.dev/simmer/internal/x/secretdir"
)

const (
	// maxLineBytes bounds what is held back while a line is unfinished.
	maxLineBytes = 64 << 10
	// The log's end is kept as so many lines, of at most so many characters.
	tailLines, tailWidth = 40, 400
)

// Read returns the keys and values of the Secret mounted at dir, if there is one.
func Read(dir string) (map[string][]byte, error) {
	values, err := secretdir.Read(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return values, err
}

// A Log passes on whole lines with secret values masked, and remembers the last ones.
type Log struct {
	out     io.Writer
	secrets redact.Secrets
	pending []byte
	tail    []string
}

// NewLog returns a Log that masks the values of the Secrets mounted at dirs.
func NewLog(out io.Writer, dirs []string) (*Log, error) {
	var hidden [][]byte
	for _, dir := range dirs {
		values, err := Read(dir)
		if err != nil {
			return nil, err
		}
		hidden = slices.AppendSeq(hidden, maps.Values(values))
		// A server may quote the Authorization header that it was sent.
		for _, password := range [][]byte{values["password"], values["token"]} {
			if len(password) > 0 {
				login := slices.Concat(bytes.TrimSpace(values["username"]), []byte(":"), bytes.TrimSpace(password))
				hidden = append(hidden, base64.StdEncoding.AppendEncode(nil, login))
			}
		}
	}
	return &Log{out: out, secrets: redact.New(hidden...)}, nil
}

// Redact masks the secret values in text.
func (l *Log) Redact(text string) string { return l.secrets.Hide(text) }

func (l *Log) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		l.pending = append(l.pending, line...)
		if line[len(line)-1] == '\n' || len(l.pending) > maxLineBytes {
			l.Flush()
		}
	}
	return len(p), nil
}

// Flush ends the line that is unfinished, if there is one.
func (l *Log) Flush() {
	if len(l.pending) == 0 {
		return
	}
	line := strings.TrimRight(l.Redact(string(l.pending)), "\r\n")
	l.pending = l.pending[:0]
	_, _ = io.WriteString(l.out, line+"\n") // Work does not fail for want of a log.
	// A progress bar redraws its line after each carriage return.
	shown := []rune(line[strings.LastIndexByte(line, '\r')+1:])
	l.tail = append(l.tail[max(0, len(l.tail)-tailLines+1):], string(shown[:min(len(shown), tailWidth)]))
}

// Tail returns the last lines.
func (l *Log) Tail() string { return strings.TrimSpace(strings.Join(l.tail, "\n")) }
