// Package charset reads text in the encodings that Windows tools save it in.
package charset

import (
	"bytes"
	"errors"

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
