package charset

import (
	"errors"
	"strings"
	"testing"
)

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	long := strings.Repeat("é😀", 5000)
	for data, want := range map[string]string{
		"": "", "a": "a", "é\r\n": "é\r\n", "\ufeffé": "é", "\ufffd": "\ufffd", long: long,
		"\xff\xfe\xe9\x00\x3d\xd8\x00\xde":                            "é😀",
		"\xfe\xff" + strings.Repeat("\x00\xe9\xd8\x3d\xde\x00", 5000): long,
	} {
		if got, err := Decode([]byte(data)); string(got) != want || err != nil {
			t.Errorf("Decode(%.20q) = %.20q, %v; want %.20q", data, got, err, want)
		}
		if got := DecodeAny([]byte(data)); string(got) != want {
			t.Errorf("DecodeAny(%.20q) = %.20q, want %.20q", data, got, want)
		}
	}
}

func TestOtherEncodingsAreNeverGuessed(t *testing.T) {
	for _, start := range []string{"caf", strings.Repeat("a", 10000)} {
		for _, mark := range []string{"", "\ufeff"} {
			for _, rest := range []string{"\xe9", "\xe9 au lait"} {
				data := []byte(mark + start + rest)
				if got, err := Decode(data); string(got) != start || !errors.Is(err, ErrNotUTF8) {
					t.Errorf("Decode(%.20q) = %d bytes, %v; want the %d before the fault", data, len(got), err, len(start))
				}
				if got := DecodeAny(data); string(got) != start+rest {
					t.Errorf("DecodeAny(%.20q) = %.20q, want the bytes as they were", data, got)
				}
			}
		}
	}
}
