package terminal

import (
	"bytes"
	"fmt"
	"io"

	"k8s.io/cli-runtime/pkg/printers"
)

// A Color is a way to show text. The zero one is the terminal's own.
type Color string

// These are the colours that every terminal has, in the shades that its user chose.
const (
	Plain   Color = ""
	Faint   Color = "2"
	Red     Color = "31"
	Green   Color = "32"
	Yellow  Color = "33"
	Blue    Color = "34"
	Magenta Color = "35"
	Cyan    Color = "36"
)

// A Span is a piece of text in one colour.
type Span struct {
	color Color
	text  string
}

// Text returns text, which may be anyone's, in this colour.
func (c Color) Text(text string) Span { return Span{c, text} }

// A Palette prints text in colour where that is wanted, and plainly elsewhere.
// Colours travel beside the text and not in it, so the text can still be escaped.
type Palette struct {
	out     io.Writer
	enabled bool
}

// Colors returns the palette of w, which must be the stream itself and not its Escape.
// It colours only on a terminal, and never under NO_COLOR or TERM=dumb.
func Colors(w io.Writer) Palette {
	return Palette{out: w, enabled: printers.AllowsColorOutput(w)}
}

// Print escapes spans as Escape does, and prints them in one write.
func (p Palette) Print(spans ...Span) error {
	var line bytes.Buffer
	for _, span := range spans {
		if p.enabled && span.color != Plain {
			fmt.Fprintf(&line, "\x1b[%sm%s\x1b[0m", span.color, escaped(span.text))
		} else {
			line.WriteString(escaped(span.text))
		}
	}
	_, err := p.out.Write(line.Bytes())
	return err
}
