// Package exechandler reads the handler of a function on the exec runtime.
package exechandler

import "strings"

// The ways in which the exec runtime can run a program, other than once for
// each call with its output as the body. A handler names one as in "server:app".
const (
	// CGI runs it once for each call, and its output begins with headers.
	CGI = "cgi"
	// Server runs it once, to listen on $PORT.
	Server = "server"
)

// Split returns the parts of a handler. Either may be empty.
func Split(handler string) (mode, file string) {
	if mode, file, ok := strings.Cut(handler, ":"); ok && (mode == CGI || mode == Server) {
		return mode, file
	}
	return "", handler
}
