// Package charset reads text in the encodings that Windows tools save it in.
package charset

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// IsUTF16 reports whether data starts with UTF-16's byte order mark.
func IsUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
}

// ToUTF8 converts text that has a byte order mark to UTF-8 with none, and leaves
// other text as it is. It refuses NUL bytes: they mean that data is not text, or
// is in a wide encoding that could only be guessed.
func ToUTF8(data []byte) ([]byte, error) {
	if IsUTF16(data) && len(data)%2 != 0 {
		return nil, errors.New("is UTF-16 that was cut short or added to in another encoding; save it as UTF-8")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("holds NUL bytes, so it is binary, UTF-32, or UTF-16 with no byte order mark; save it as UTF-8")
	}
	return text, nil
}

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
