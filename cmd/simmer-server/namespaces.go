package main

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
)

// listed has, for each component that needs a full view of its namespaces, one
// of Simmer's resources that it lists there.
var listed = map[string]string{"poolctl": "functions", "router": "routes", "builder": "functions", "store": "functions", "triggers": "triggers"}

// granted leaves out the namespaces in which a component has lost its Role.
func granted(ctx context.Context, cluster *rest.Config, component string, namespaces []string) ([]string, error) {
	resource, ok := listed[component]
	if !ok {
		return namespaces, nil
	}
	client, err := authorization.NewForConfig(cluster)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	return informer.Granted(ctx, client.SelfSubjectAccessReviews(), schema.GroupResource{Group: v1alpha1.GroupVersion.Group, Resource: resource}, namespaces)
}
