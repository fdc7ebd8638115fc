// Package terminal draws colours and progress, and keeps text that others wrote from
// commanding a terminal.
package terminal

import (
	"io"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// Escape returns a writer that shows control characters, other than tab and
// newline, instead of obeying them. It drops carriage returns, and holds back
// nothing but the start of a character that is split between writes. It is safe for
// concurrent use.
func Escape(w io.Writer) io.Writer {
	carriageReturn := runes.Predicate(func(r rune) bool { return r == '\r' })
	return &lockedWriter{w: transform.NewWriter(w, transform.Chain(runes.Remove(carriageReturn), runes.Map(visible)))}
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// escaped is Escape for text that is whole.
func escaped(text string) string {
	return strings.Map(visible, strings.ReplaceAll(text, "\r", ""))
}

func visible(r rune) rune {
	const controlPictures = '␀'
	switch {
	case r == '\n' || r == '\t':
		return r
	case r < ' ':
		return controlPictures + r
	case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	}
	return r
}
