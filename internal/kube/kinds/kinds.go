// Package kinds registers the kinds of object that the components read and write.
package kinds

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"simmer.dev/simmer/api/v1alpha1"
)

// Scheme returns the process's one scheme, with Kubernetes' kinds and Simmer's.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(builtin.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return scheme
})
