package routepath

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"simmer.dev/simmer/api/v1alpha1"
)

// maxSpecBytes bounds the Size of a Route's spec.
const maxSpecBytes = 32 << 10 // +limit=route-spec-bytes

const (
	// maxPathLength is the schema's limit, which a direct call of the webhook has not passed.
	maxPathLength = 1024
	// maxUnicodeClasses bounds the likes of \pL in a path, each of which is a table of up to 5 KiB.
	maxUnicodeClasses = 128 // +limit=regexp-unicode-classes
	// Under (?i), the parser visits each character of a range. This is four times all that have a case.
	maxFoldedCharacters = 4 * lastFolded // +limit=regexp-case-folded-characters
	lastFolded          = 0x1e943
)

// Size returns about how many bytes the texts of a spec take in memory.
func Size(spec *v1alpha1.RouteSpec) int {
	size := sizeOf(spec.Function, spec.Path, spec.Prefix, spec.Host) + sizeOf(spec.Methods...)
	for _, target := range spec.Targets {
		size += sizeOf(target.Function)
		for name, value := range target.Headers {
			size += sizeOf(name, value)
		}
	}
	if cors := spec.CORS; cors != nil {
		size += sizeOf(cors.AllowOrigins...) + sizeOf(cors.AllowHeaders...) + sizeOf(cors.ExposeHeaders...)
	}
	if spec.Auth == nil {
		return size
	}
	if key := spec.Auth.APIKey; key != nil {
		size += sizeOf(key.SecretName, key.Header)
	}
	if jwt := spec.Auth.JWT; jwt != nil {
		size += sizeOf(jwt.Issuer, jwt.Audience, jwt.JWKSURL, jwt.SecretName)
	}
	if hmac := spec.Auth.HMAC; hmac != nil {
		size += sizeOf(hmac.SecretName)
	}
	return size
}

func sizeOf(texts ...string) (size int) {
	const stringHeader = 16
	for _, text := range texts {
		if text != "" {
			size += stringHeader + len(text)
		}
	}
	return size
}

// ParseCost expresses the time that parsing a path takes as bytes, so that one budget can bound both.
func ParseCost(path string) int {
	return min(unicodeClasses(path), maxUnicodeClasses)<<10 + min(foldedCharacters(path), maxFoldedCharacters)/2
}

// checkParseCost refuses, by its text alone, a path that would take long even to parse.
func checkParseCost(path string) error {
	switch {
	case utf8.RuneCountInString(path) > maxPathLength:
		return fmt.Errorf("must have at most %d characters", maxPathLength)
	case unicodeClasses(path) > maxUnicodeClasses:
		return fmt.Errorf(`must have at most %d Unicode classes such as \p{L}`, maxUnicodeClasses)
	case foldedCharacters(path) > maxFoldedCharacters:
		return errors.New("has too many wide ranges of characters under (?i); narrow them, or leave that flag out")
	default:
		return nil
	}
}

func unicodeClasses(path string) int { return strings.Count(path, `\p`) + strings.Count(path, `\P`) }

var (
	foldFlag = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	// A range whose end is written in any other way has at most 512 characters.
	wideRangeEnd = regexp.MustCompile(`-(?:\\x\{([0-9a-fA-F]+)\}|([^\x00-\x7f]))`)
)

// foldedCharacters takes every range to start at zero, and every one to be under the flag.
func foldedCharacters(path string) (count int) {
	if !foldFlag.MatchString(path) {
		return 0
	}
	for _, match := range wideRangeEnd.FindAllStringSubmatch(path, -1) {
		end, _ := strconv.ParseUint(match[1], 16, 32) // What is too large comes back as the largest.
		if match[2] != "" {
			character, _ := utf8.DecodeRuneInString(match[2])
			end = uint64(character)
		}
		count += int(min(end, lastFolded))
	}
	return count
}
