// Package charset turns the bytes of a user's file into text.
package charset

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotUTF8 means that the text is in an encoding that no byte order mark names.
var ErrNotUTF8 = errors.New("the text is not UTF-8; save it as UTF-8")

var errBrokenUTF16 = errors.New("the text is UTF-16 that is cut short or damaged; save it as UTF-8")

// Decode returns data, which is UTF-8 or else UTF-16 with a byte order mark, as
// UTF-8 with no mark. With ErrNotUTF8 it still returns the bytes after any mark,
// for formats that allow other encodings.
func Decode(data []byte) ([]byte, error) {
	// The result is what is validated, since BOMOverride runs no validator after a mark.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	switch {
	case err != nil:
		return nil, err
	case !utf8.Valid(text):
		return text, ErrNotUTF8
	case replacements(text) > replacements(data):
		return nil, errBrokenUTF16
	}
	return text, nil
}

// replacements counts U+FFFD, in UTF-8 and UTF-16. The decoder writes one for
// whatever it cannot read, and gives no error.
func replacements(data []byte) int {
	return bytes.Count(data, []byte("\uFFFD")) + bytes.Count(data, []byte("\xfd\xff")) + bytes.Count(data, []byte("\xff\xfd"))
}
