package informer

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// Within narrows a cache from all namespaces to the given ones, if there are
// any. A kind that names a namespace of its own keeps it.
func Within(namespaces []string, options cache.Options) cache.Options {
	if len(namespaces) == 0 {
		return options
	}
	options.DefaultNamespaces = make(map[string]cache.Config, len(namespaces))
	for _, namespace := range namespaces {
		options.DefaultNamespaces[namespace] = cache.Config{}
	}
	options.ByObject = maps.Clone(options.ByObject)
	for kind, scope := range options.ByObject {
		everywhere, ok := scope.Namespaces[cache.AllNamespaces]
		if !ok {
			continue
		}
		scope.Namespaces = maps.Clone(scope.Namespaces)
		delete(scope.Namespaces, cache.AllNamespaces)
		for _, namespace := range namespaces {
			if _, own := scope.Namespaces[namespace]; !own {
				scope.Namespaces[namespace] = everywhere
			}
		}
		options.ByObject[kind] = scope
	}
	return options
}

// OrAll returns the namespaces in which to list: the given ones or, if there are
// none, the one name that stands for all.
func OrAll(namespaces []string) []string {
	if len(namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return namespaces
}
