package terminal

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"
)

const (
	home       = "\x1b[H"
	eraseLine  = "\x1b[K"
	eraseBelow = "\x1b[J"
)

// A Screen shows one page of text at a time, each in place of the last.
type Screen struct {
	out  io.Writer
	size func() (columns, rows int, err error)
	used bool
}

// NewScreen returns nil unless w is a terminal that can move its cursor.
func NewScreen(w io.Writer) *Screen {
	file, ok := w.(*os.File)
	oldConsole := runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == ""
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || oldConsole {
		return nil
	}
	return &Screen{out: w, size: func() (int, int, error) { return term.GetSize(int(file.Fd())) }}
}

// Show escapes page as Escape does, and cuts it to the terminal's present size.
func (s *Screen) Show(page string) error {
	columns, rows, err := s.size()
	if err != nil || columns < 2 || rows < 2 {
		columns, rows = 80, 24
	}
	// To fill the last row or column would scroll or wrap.
	columns, rows = columns-1, rows-1
	lines := strings.Split(strings.TrimSuffix(escaped(page), "\n"), "\n")
	if len(lines) > rows {
		lines = append(lines[:rows-1], fmt.Sprintf("… and %d more lines", len(lines)-rows+1))
	}
	var frame strings.Builder
	if !s.used {
		// This scrolls what the user had on the screen into its history.
		frame.WriteString(strings.Repeat("\n", rows))
		s.used = true
	}
	frame.WriteString(home)
	for _, line := range lines {
		fmt.Fprintf(&frame, "%.*s%s\n", columns, line, eraseLine)
	}
	_, err = io.WriteString(s.out, frame.String()+eraseBelow)
	return err
}
