// Package shellword tells a command that needs a shell from one that does not, since an image may have none.
package shellword

import (
	"regexp"
	"strings"
)

// Split returns the words of a line, and whether a shell would make nothing else of it.
func Split(line string) (words []string, ok bool) {
	words = strings.Fields(line)
	needsShell := strings.ContainsAny(line, "$&|;<>()*?[]{}~#'\"`\\\n") || len(words) > 0 && (strings.Contains(words[0], "=") || words[0] == "exec")
	return words, !needsShell
}

// Port matches the references to a server's port that Simmer replaces itself.
var Port = regexp.MustCompile(`\$PORT\b|\$\{PORT\}`)

// Reference matches all that Simmer replaces in a command.
var Reference = regexp.MustCompile(`\$\$|\$\([^()]+\)|` + Port.String())

// SplitWithPort is Split for a server's command, in which $PORT needs no shell.
func SplitWithPort(line string) (words []string, ok bool) {
	_, ok = Split(Port.ReplaceAllString(line, "0"))
	return strings.Fields(line), ok
}
