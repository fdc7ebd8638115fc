package redact

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"simmer.dev/simmer/internal/x/charset"
)

// partsOf returns the pieces of a value that may be shown apart: its lines, the
// settings in an .npmrc or pip.conf, and the passwords in URLs and Docker's logins.
func partsOf(value []byte) []string {
	var parts []string
	text := string(charset.DecodeAny(value))
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		name, setting, _ := strings.Cut(line, "=")
		line, setting = strings.TrimSpace(line), strings.Trim(strings.TrimSpace(setting), `"'`)
		parts = append(parts, line)
		name = strings.ToLower(name)
		if strings.Contains(name, "auth") || strings.Contains(name, "password") || strings.Contains(name, "token") {
			parts = append(parts, setting)
		}
		for _, address := range []string{line, setting} {
			if u, err := url.Parse(address); err == nil && u.User != nil {
				password, _ := u.User.Password()
				parts = append(parts, cmp.Or(password, u.User.Username()))
			}
		}
	}
	var docker struct {
		Auths map[string]struct{ Auth, Password string }
	}
	if json.Unmarshal([]byte(text), &docker) == nil {
		for _, login := range docker.Auths {
			parts = append(parts, login.Auth, login.Password)
		}
	}
	return parts
}
