// Package lambda translates between HTTP and AWS Lambda's events and results, as
// docs/reference/lambda.md says. The Python and Node.js loaders do the same, and
// test/runtimes holds all three to one table.
//
// It spells out the events' fields, so that the supervisor need not link AWS's types.
package lambda

import (
	"fmt"
	"os"
	"strconv"

	"simmer.dev/simmer/internal/x/memlimit"
	"simmer.dev/simmer/runtimes/control"
)

const (
	// maxMemoryMB is what a container with no limit is said to have: the most that Lambda gives.
	maxMemoryMB = 10240
	// account has the form of an AWS account's ID, and is nobody's.
	account = "000000000000"
)

// A Function is one that takes Lambda's events.
type Function struct {
	Name string
	// FirstFormat chooses API Gateway's first format over that of function URLs.
	FirstFormat bool
}

// ARN returns the function's name in the form that handlers parse.
func (f Function) ARN() string {
	return fmt.Sprintf("arn:aws:lambda:%s:%s:function:%s", os.Getenv("AWS_REGION"), account, f.Name)
}

// A Host is what Lambda's variables say of the container.
type Host struct {
	name     string
	memoryMB int64
}

// ThisHost reads files, so a pod calls it before any caller waits.
func ThisHost() Host {
	name, _ := os.Hostname() // It only names the log.
	if limit, ok := memlimit.Container(); ok {
		return Host{name, limit >> 20}
	}
	return Host{name, maxMemoryMB}
}

// Variables returns those that Lambda's runtimes read, but for the two that say where the code is.
func (h Host) Variables(load control.Load) map[string]string {
	return map[string]string{
		"AWS_LAMBDA_FUNCTION_NAME":        load.Function,
		"AWS_LAMBDA_FUNCTION_VERSION":     "$LATEST",
		"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": strconv.FormatInt(h.memoryMB, 10),
		"AWS_LAMBDA_INITIALIZATION_TYPE":  "on-demand",
		"AWS_LAMBDA_LOG_GROUP_NAME":       load.Namespace + "/" + load.Function,
		"AWS_LAMBDA_LOG_STREAM_NAME":      h.name,
	}
}
