// Hello is a handler behind API Gateway's REST API, as a SAM project has it.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
)

func handle(_ context.Context, request events.APIGatewayProxyRequest) (events.APIGatewayProxyResponse, error) {
	if request.HTTPMethod == http.MethodPut {
		return events.APIGatewayProxyResponse{StatusCode: http.StatusOK, Body: request.Body, IsBase64Encoded: request.IsBase64Encoded}, nil
	}
	if request.HTTPMethod != http.MethodGet {
		return events.APIGatewayProxyResponse{StatusCode: http.StatusBadRequest, Body: `{"error": "use GET"}`}, nil
	}
	name := cmp.Or(request.QueryStringParameters["name"], strings.TrimPrefix(request.Headers["Cookie"], "name="), "world")
	log.Print("greeting ", name)
	return events.APIGatewayProxyResponse{
		StatusCode:        http.StatusOK,
		Headers:           map[string]string{"Content-Type": "text/plain"},
		MultiValueHeaders: map[string][]string{"Set-Cookie": {"name=" + name}},
		Body:              fmt.Sprintf("Hello, %s, from %s at %s", name, lambdacontext.FunctionName, request.RequestContext.Path),
	}, nil
}

func main() { lambda.Start(handle) }
