package hooks

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/routeauth"
	"simmer.dev/simmer/internal/spec/routepath"
)

// routeValidator admits a valid Route whose author may read its Secret. To name a
// Secret sends it to the routers, and lets anyone try guesses at its values.
func routeValidator(cluster client.Writer) validator[*v1alpha1.Route] {
	return validator[*v1alpha1.Route]{
		kind: "Route",
		check: func(r *v1alpha1.Route) field.ErrorList {
			_, errs := routepath.Compile(&r.Spec)
			return errs
		},
		needs:   routeNeeds,
		cluster: cluster,
	}
}

// routeNeeds lets a Secret stay, so that whoever shifts a canary's weights needs no right to it.
func routeNeeds(old, route *v1alpha1.Route) []need {
	key, named := routeauth.KeyOf(route)
	if !named {
		return nil
	}
	if old != nil {
		if before, _ := routeauth.KeyOf(old); before == key {
			return nil
		}
	}
	return []need{needSecret(field.NewPath("spec", "auth"), key.Secret, "route")}
}
