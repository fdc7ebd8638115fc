package krmdir

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"simmer.dev/simmer/internal/x/charset"
)

// An encoding is how a file was saved. The zero value is plain UTF-8.
type encoding struct {
	marked bool
	// wide is the byte order of UTF-16, or nil.
	wide binary.AppendByteOrder
	// returns says that each line ends in a carriage return alone.
	returns bool
}

// decode returns a file's text. It fails unless encode would give the same bytes back.
func decode(content []byte) (text string, e encoding, ok bool) {
	converted, err := charset.ToUTF8(content)
	if charset.IsUTF16(content) {
		e.wide = binary.BigEndian
		if content[0] == 0xff {
			e.wide = binary.LittleEndian
		}
	}
	e.marked = e.wide != nil || len(converted) < len(content)
	text = string(converted)
	if strings.Contains(text, "\r") && !strings.Contains(text, "\n") {
		text, e.returns = strings.ReplaceAll(text, "\r", "\n"), true
	}
	return text, e, err == nil && utf8.ValidString(text) && e.encode(text) == string(content)
}

func (e encoding) encode(text string) string {
	if e.returns {
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	if e.marked {
		text = byteOrderMark + text
	}
	if e.wide == nil {
		return text
	}
	var content []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		content = e.wide.AppendUint16(content, unit)
	}
	return string(content)
}
