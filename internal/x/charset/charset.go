// Package charset turns the bytes of a user's file into text.
package charset

import (
	"errors"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotUTF8 means that the text is in an encoding that no byte order mark names.
var ErrNotUTF8 = errors.New("the text is not UTF-8; save it as UTF-8")

// Decode returns data, which is UTF-8 or else UTF-16 with a byte order mark, as UTF-8 with no mark.
// With ErrNotUTF8 it returns the text up to the fault.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return text, ErrNotUTF8
	}
	return text, nil
}

// DecodeAny is Decode for a format that allows other encodings, whose bytes it leaves as they are.
func DecodeAny(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // No input makes it fail.
	return text
}
