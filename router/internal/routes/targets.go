package routes

import (
	"math/rand/v2"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api/v1alpha1"
)

// PickFunction picks the function for a request to a valid route.
func (r *Route) PickFunction(header http.Header) types.NamespacedName {
	name := r.Spec.Function
	if name == "" {
		name = pick(r.Spec.Targets, header, rand.IntN)
	}
	return types.NamespacedName{Namespace: r.Namespace, Name: name}
}

// pick returns the first target whose headers match, and else draws one by weight.
func pick(targets []v1alpha1.RouteTarget, header http.Header, draw func(n int) int) string {
	total := 0
	for _, target := range targets {
		if len(target.Headers) > 0 && hasAll(header, target.Headers) {
			return target.Function
		}
		total += int(target.Weight)
	}
	left := draw(total)
	for i := 0; ; i++ {
		left -= int(targets[i].Weight)
		if left < 0 {
			return targets[i].Function
		}
	}
}

func hasAll(header http.Header, wanted map[string]string) bool {
	for name, value := range wanted {
		if !slices.Contains(header.Values(name), value) {
			return false
		}
	}
	return true
}
