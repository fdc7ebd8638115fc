package api

// The values of a Function's spec.interface. docs/reference/runtimes.md says which runtime has which.
const (
	InterfaceFunction  = "function"
	InterfaceWebSocket = "websocket"
	InterfaceWSGI      = "wsgi"
	InterfaceASGI      = "asgi"
	InterfaceHTTP      = "http"
	InterfaceFetch     = "fetch"
	InterfaceLambda    = "lambda"
	InterfaceLambdaV1  = "lambda-v1"
	InterfaceServer    = "server"
)

// Interfaces returns them all.
func Interfaces() []string {
	return []string{
		InterfaceFunction, InterfaceWebSocket, InterfaceWSGI, InterfaceASGI, InterfaceHTTP,
		InterfaceFetch, InterfaceLambda, InterfaceLambdaV1, InterfaceServer,
	}
}

// IsLambda reports whether an interface is one of AWS Lambda's.
func IsLambda(name string) bool { return name == InterfaceLambda || name == InterfaceLambdaV1 }
