// Probe does what test/runtimes/testdata/lambda/index.mjs does, with aws-lambda-go.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
)

var errSecret = errors.New("secret exception text")

type object = map[string]any

func handle(ctx context.Context, raw json.RawMessage) (any, error) {
	var event struct {
		Path, Body string
		Result     json.RawMessage
		Headers    map[string]string
	}
	_ = json.Unmarshal(raw, &event) // A trigger's event may be any JSON.
	fmt.Println("entered", event.Path)
	if event.Result != nil {
		return event.Result, nil
	}
	switch event.Path {
	case "/return":
		return json.RawMessage(event.Headers["x-result"]), nil
	case "/throw":
		return nil, errSecret
	case "/panic":
		panic(errSecret)
	case "/size":
		return len(event.Body), nil
	case "/wait":
		waitForGate()
		return object{"pid": os.Getpid(), "body": event.Body, "tmp": os.TempDir()}, nil
	case "/events", "/broken-stream", "/ticks":
		r, w := io.Pipe()
		go stream(event.Path, w)
		return &events.LambdaFunctionURLStreamingResponse{
			StatusCode: 201, Headers: map[string]string{"Content-Type": "text/event-stream"}, Cookies: []string{"a=1"}, Body: r,
		}, nil
	}
	call, _ := lambdacontext.FromContext(ctx)
	deadline, _ := ctx.Deadline()
	return object{"statusCode": 200, "body": object{"event": raw, "context": object{
		"id": call.AwsRequestID, "name": lambdacontext.FunctionName, "version": lambdacontext.FunctionVersion,
		"arn": call.InvokedFunctionArn, "group": lambdacontext.LogGroupName, "memory": lambdacontext.MemoryLimitInMB,
		"remaining": time.Until(deadline).Milliseconds(), "root": os.Getenv("LAMBDA_TASK_ROOT"), "region": os.Getenv("AWS_REGION"),
	}}}, nil
}

func stream(path string, w *io.PipeWriter) {
	_, err := io.WriteString(w, "first\n")
	if path == "/ticks" {
		for ; err == nil; time.Sleep(5 * time.Millisecond) {
			_, err = io.WriteString(w, "tick\n")
		}
		fmt.Println("stream closed")
		return
	}
	waitForGate()
	if path == "/broken-stream" {
		w.CloseWithError(errSecret)
	}
	_, _ = io.WriteString(w, "second\n")
	w.Close()
}

func waitForGate() {
	for _, err := os.Stat("gate"); err != nil; _, err = os.Stat("gate") {
		time.Sleep(2 * time.Millisecond)
	}
}

func main() {
	lambda.StartWithOptions(handle, lambda.WithEnableSIGTERM(func() {
		fmt.Println("flushed")
		os.Exit(0)
	}))
}
