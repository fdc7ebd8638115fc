// Package yamljson lets the YAML parser read all of JSON.
package yamljson

import (
	"encoding/json"
	"fmt"
	"regexp"
)

// awkward matches a surrogate pair, any other escape, and the characters that
// YAML refuses or takes for a line break.
var awkward = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.|[\x7f-\x{9f}\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)

// Readable respells what the parser would refuse or misread in the strings of a
// JSON value. It returns any other text as it is.
func Readable(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return awkward.ReplaceAllFunc(text, func(match []byte) []byte {
		var decoded string
		// The \u of a lone escape is no string by itself, and needs no help.
		if json.Unmarshal(fmt.Appendf(nil, `"%s"`, match), &decoded) != nil {
			return match
		}
		return fmt.Appendf(nil, `\U%08x`, []rune(decoded)[0])
	})
}
