package charset

import (
	"errors"
	"testing"
)

func TestDecode(t *testing.T) {
	for name, test := range map[string]struct {
		data, want string
		err        error
	}{
		"empty":                {"", "", nil},
		"UTF-8":                {"é\r\n", "é\r\n", nil},
		"UTF-8 with a mark":    {"\ufeffé", "é", nil},
		"UTF-16LE":             {"\xff\xfe\xe9\x00\x3d\xd8\x00\xde", "é😀", nil},
		"UTF-16BE":             {"\xfe\xff\x00\xe9", "é", nil},
		"U+FFFD in UTF-8":      {"\ufffd", "\ufffd", nil},
		"U+FFFD in UTF-16LE":   {"\xff\xfe\xfd\xff", "\ufffd", nil},
		"U+FFFD in UTF-16BE":   {"\xfe\xff\xff\xfd", "\ufffd", nil},
		"Latin-1":              {"caf\xe9", "caf\xe9", ErrNotUTF8},
		"Latin-1 after a mark": {"\ufeffcaf\xe9", "caf\xe9", ErrNotUTF8},
		"half a code unit":     {"\xff\xfea\x00b", "", errBrokenUTF16},
		"half a pair":          {"\xff\xfe\x3d\xd8a\x00", "", errBrokenUTF16},
	} {
		if got, err := Decode([]byte(test.data)); string(got) != test.want || !errors.Is(err, test.err) {
			t.Errorf("%s: got %q, %v; want %q, %v", name, got, err, test.want, test.err)
		}
	}
}
