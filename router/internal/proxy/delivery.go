package proxy

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// ServeDelivery calls the function that a request names, with no route and no
// guard. Its listener must admit only the triggers component.
func (h *Handler) ServeDelivery(w http.ResponseWriter, r *http.Request) {
	h.handle(w, r, deliveryPort, nil)
}

func (c *call) deliver() *failure {
	namespace, name, ok := strings.Cut(c.r.Header.Get(rpc.HeaderFunction), "/")
	if !ok {
		return &failure{api.ReasonBadRequest, "the header " + rpc.HeaderFunction + " must name a function as NAMESPACE/NAME"}
	}
	if isControlPath(c.path) {
		return controlPath
	}
	function := c.Directory.Function(types.NamespacedName{Namespace: namespace, Name: name})
	if function == nil {
		return &failure{api.ReasonFunctionNotFound, "the function does not exist"}
	}

	header := c.endToEnd()
	// What is for the router, or between it and a loader, stops here.
	dropPrefixed(header, rpc.HeaderFunction, rpc.HeaderToken, rpc.HeaderChallenge, rpc.HeaderParams)
	request := c.outbound(function, c.path, header)
	request.Params = c.r.Header.Get(rpc.HeaderParams)
	return c.send(function, request)
}
