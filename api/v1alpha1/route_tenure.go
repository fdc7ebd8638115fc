package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RouteTenure says since when a Route has held its address. Its age cannot, since
// an old Route may be given a new address.
type RouteTenure struct {
	// address is the host and the path that the Route holds. A prefix ends with *.
	Address string `json:"address"`

	// since is when the routers first agreed to serve the Route at that address.
	Since metav1.MicroTime `json:"since"`
}

// Address returns the spec's RouteTenure.Address. It is empty for an internal
// Route, which no other namespace can contest.
func (s *RouteSpec) Address() string {
	switch host := strings.ToLower(s.Host); {
	case s.Internal:
		return ""
	case s.Path != "":
		return host + s.Path
	default:
		return host + strings.TrimSuffix(s.Prefix, "/") + "/*"
	}
}
