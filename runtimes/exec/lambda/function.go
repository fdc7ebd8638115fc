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
	"strings"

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

// Variables returns those that Lambda's runtimes read, as NAME=value, but for any that are set already.
func Variables(load control.Load) (env []string) {
	host, _ := os.Hostname() // It only names the log.
	for name, value := range map[string]string{
		"AWS_LAMBDA_FUNCTION_NAME":        load.Function,
		"AWS_LAMBDA_FUNCTION_VERSION":     "$LATEST",
		"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": strconv.Itoa(memoryMB()),
		"AWS_LAMBDA_INITIALIZATION_TYPE":  "on-demand",
		"AWS_LAMBDA_LOG_GROUP_NAME":       load.Namespace + "/" + load.Function,
		"AWS_LAMBDA_LOG_STREAM_NAME":      host,
	} {
		if _, set := os.LookupEnv(name); !set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func memoryMB() int {
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max") // Without it there is no limit to tell.
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return maxMemoryMB
	}
	return limit >> 20
}
