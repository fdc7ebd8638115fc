// Package redact takes the values of Secrets out of text. It guards against
// accidents: code that is given a value can disguise it.
package redact

import (
	"bytes"
	"slices"
	"strings"
)

const (
	mask = "[redacted]"
	// minBytes spares a text from losing every "1" and "yes" that a Secret holds.
	minBytes = 4
	// fragmentBytes of a value, in a row, are taken to be no coincidence.
	fragmentBytes = 8
)

// Secrets are the values that a text must not quote.
type Secrets struct {
	values [][]byte
	parts  []string
}

// New returns Secrets with these values, which it does not copy.
func New(values ...[]byte) Secrets {
	var parts []string
	for _, value := range values {
		parts = append(parts, partsOf(value)...)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < minBytes })
	slices.Sort(parts)
	return Secrets{values, slices.Compact(parts)}
}

// Hide masks each line of a value, and each password in one, that text quotes
// whole. It suits a log, which has words in common with any URL or .npmrc.
func (s Secrets) Hide(text string) string {
	return render(text, s.findParts(text))
}

// HideFragments is Hide for an error, which may quote a value escaped or cut
// short. It also masks any 8 bytes in a row of a value.
func (s Secrets) HideFragments(text string) string {
	hidden := s.findParts(text)
	// The text is short and the values may be long, so it is the text that is indexed.
	places := map[string][]int{}
	for at := 0; at+fragmentBytes <= len(text); at++ {
		fragment := text[at : at+fragmentBytes]
		places[fragment] = append(places[fragment], at)
	}
	for _, value := range s.values {
		for rest := bytes.TrimSpace(value); len(rest) >= fragmentBytes; rest = rest[1:] {
			if found, ok := places[string(rest[:fragmentBytes])]; ok {
				delete(places, string(rest[:fragmentBytes]))
				for _, at := range found {
					mark(hidden[at : at+fragmentBytes])
				}
			}
		}
	}
	return render(text, hidden)
}

// findParts reports, for each byte of text, whether it is in a part. Parts may overlap.
func (s Secrets) findParts(text string) []bool {
	hidden := make([]bool, len(text))
	for _, part := range s.parts {
		for at := 0; ; at++ {
			skipped := strings.Index(text[at:], part)
			if skipped < 0 {
				break
			}
			at += skipped
			mark(hidden[at : at+len(part)])
		}
	}
	return hidden
}

func mark(hidden []bool) {
	for i := range hidden {
		hidden[i] = true
	}
}

// render puts one mask in place of each run of hidden bytes.
func render(text string, hidden []bool) string {
	var out strings.Builder
	for at := range len(text) {
		if !hidden[at] {
			out.WriteByte(text[at])
		} else if at == 0 || !hidden[at-1] {
			out.WriteString(mask)
		}
	}
	return out.String()
}
