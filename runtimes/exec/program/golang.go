//go:build unix

package program

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/control"
)

// Go's linker keeps the names of a program's functions and of the types that it decodes, even
// in a stripped binary, and drops those that it does not use.
const (
	goLambdaStart = "github.com/aws/aws-lambda-go/lambda.startRuntimeAPILoop"
	goListen      = "net.(*sysListener).listenTCP"
	goLambdaEvent = "*events."
)

// builtFromModule says how to call what go build has left beside its go.mod, or returns "" if nothing tells.
func builtFromModule(load control.Load, p Program) (name, why string) {
	if load.Handler != "" || len(p.Args) != 1 || !isFile(filepath.Join(load.Dir, runtimes.StepGo)) {
		return "", ""
	}
	withContent(p.Args[0], func(binary []byte) {
		if bytes.Contains(binary, []byte(goLambdaStart)) {
			name, why = api.InterfaceLambda, "it is a Go program that starts aws-lambda-go"
		} else if bytes.Contains(binary, []byte(goListen)) {
			name, why = api.InterfaceServer, "it is a Go program that listens"
		}
	})
	return name, why
}

// TakesFirstFormat reports whether p is a Go program that knows API Gateway's first format and
// not the second. Such a program looks headers up as that format spells them.
func (p Program) TakesFirstFormat() bool {
	var first, second bool
	withContent(p.Args[0], func(binary []byte) {
		for rest, found := binary, true; found && !second; {
			_, rest, found = bytes.Cut(rest, []byte(goLambdaEvent))
			first = first || bytes.HasPrefix(rest, []byte("APIGatewayProxyRequest"))
			second = bytes.HasPrefix(rest, []byte("APIGatewayV2HTTPRequest")) || bytes.HasPrefix(rest, []byte("LambdaFunctionURLRequest"))
		}
	})
	return first && !second
}

// withContent calls read, unless the file cannot be read. Mapping it spares a cold start the copying of a large binary.
func withContent(path string, read func([]byte)) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return
	}
	content, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return
	}
	defer syscall.Munmap(content) //nolint:errcheck // It is what Mmap returned.
	read(content)
}
