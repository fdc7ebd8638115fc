package lambda

import (
	"bytes"
	"os"
	"syscall"
)

// TakesFirstFormat reports whether the file at path is a Go program that knows API Gateway's
// first format and not the second. Such a program looks headers up as that format spells them.
//
// Go's linker keeps the names of the types that a program decodes, even in a stripped binary,
// and drops the other types of aws-lambda-go.
func TakesFirstFormat(path string) bool {
	content, err := mapFile(path)
	if err != nil {
		return false
	}
	defer syscall.Munmap(content) //nolint:errcheck // It is what Mmap returned.
	first := false
	for rest, found := content, true; found; {
		_, rest, found = bytes.Cut(rest, []byte("*events."))
		if bytes.HasPrefix(rest, []byte("APIGatewayV2HTTPRequest")) || bytes.HasPrefix(rest, []byte("LambdaFunctionURLRequest")) {
			return false
		}
		first = first || bytes.HasPrefix(rest, []byte("APIGatewayProxyRequest"))
	}
	return first
}

// mapFile spares a cold start the copying of a large binary.
func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
}
