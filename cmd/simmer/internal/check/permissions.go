package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A scope is where a permission is needed.
type scope int

const (
	served    scope = iota // in the namespaces that the component serves
	own                    // in Simmer's
	clustered              // on a kind that has no namespace
	krmPods                // in the namespace of KRM functions
)

// A need is a permission without which a component cannot do its main job.
type need struct {
	scope scope
	// verbs are separated by spaces. The resource is written as for kubectl auth can-i.
	verbs, resource, subresource, name string
}

// needs lists them by component. The chart grants these and a few lesser ones.
var needs = map[string][]need{
	"webhook": {
		{scope: clustered, verbs: "get watch patch", resource: "mutatingwebhookconfigurations.admissionregistration.k8s.io", name: "simmer"},
		{scope: clustered, verbs: "get watch patch", resource: "validatingwebhookconfigurations.admissionregistration.k8s.io", name: "simmer"},
		{scope: own, verbs: "create", resource: "secrets"},
		{scope: own, verbs: "get watch update", resource: "secrets", name: "simmer-ca"},
	},
	"poolctl": {
		{verbs: "list watch patch delete", resource: "pods"},
		{verbs: "list watch", resource: "deployments.apps"},
		{verbs: "list watch", resource: "replicasets.apps"},
		{verbs: "list watch create update delete", resource: "networkpolicies.networking.k8s.io"},
		{verbs: "list watch create delete", resource: "controllerrevisions.apps"},
		{verbs: "list watch", resource: "functions.simmer.dev"},
		{verbs: "list watch", resource: "routes.simmer.dev"},
		{verbs: "patch", resource: "functions.simmer.dev", subresource: "status"},
		{verbs: "patch", resource: "routes.simmer.dev", subresource: "status"},
		{verbs: "list watch", resource: "secrets"},
		{verbs: "list watch", resource: "configmaps"},
		{verbs: "list watch delete", resource: "invocations.simmer.dev"},
		{scope: clustered, verbs: "create", resource: "tokenreviews.authentication.k8s.io"},
		{scope: own, verbs: "get update", resource: "leases.coordination.k8s.io", name: "simmer-poolctl"},
		{scope: own, verbs: "list watch", resource: "secrets", name: "simmer-poolctl-tls"},
	},
	"router": {
		{verbs: "list watch", resource: "pods"},
		{verbs: "list watch", resource: "functions.simmer.dev"},
		{verbs: "list watch", resource: "routes.simmer.dev"},
		{verbs: "list watch", resource: "invocations.simmer.dev"},
		{scope: own, verbs: "list watch", resource: "secrets", name: "simmer-router-tls"},
	},
	"store": {
		{verbs: "get list", resource: "functions.simmer.dev"},
		{verbs: "list", resource: "controllerrevisions.apps"},
		{scope: clustered, verbs: "create", resource: "tokenreviews.authentication.k8s.io"},
		{scope: own, verbs: "list watch", resource: "secrets", name: "simmer-store-tls"},
	},
	"builder": {
		{verbs: "list watch", resource: "functions.simmer.dev"},
		{verbs: "patch", resource: "functions.simmer.dev", subresource: "status"},
		{verbs: "list watch create delete", resource: "jobs.batch"},
		{scope: own, verbs: "get update", resource: "leases.coordination.k8s.io", name: "simmer-builder"},
		{scope: own, verbs: "list watch", resource: "secrets", name: "simmer-builder-tls"},
	},
	"triggers": {
		{verbs: "list watch", resource: "triggers.simmer.dev"},
		{verbs: "patch", resource: "triggers.simmer.dev", subresource: "status"},
		{verbs: "list watch", resource: "functions.simmer.dev"},
		{scope: own, verbs: "get update", resource: "leases.coordination.k8s.io", name: "simmer-triggers"},
		{scope: own, verbs: "list watch", resource: "secrets", name: "simmer-triggers-tls"},
	},
	"krm": {
		{scope: own, verbs: "get", resource: "configmaps", name: "simmer-krm"},
		{scope: krmPods, verbs: "list watch create patch delete", resource: "pods"},
		{scope: krmPods, verbs: "list create delete", resource: "services"},
	},
}

// The policyReaders do not start without policyNeeds.
var (
	policyReaders = []string{"webhook", "poolctl", "router", "builder", "triggers"}
	policyNeeds   = []need{
		{scope: clustered, verbs: "list watch", resource: "policies.simmer.dev"},
		{scope: clustered, verbs: "list watch", resource: "namespaces"},
	}
)

// A grant is one component's need in one namespace, or in all if that is empty.
type grant struct {
	need
	account, namespace string
}

func (c *cluster) checkPermissions(ctx context.Context) ([]Finding, error) {
	components, err := c.components()
	if err != nil {
		return nil, err
	}
	if len(components) == 0 {
		return nil, skipError("there are no components in " + c.SystemNamespace)
	}
	var grants []grant
	for _, comp := range components {
		all := slices.Clone(needs[comp.name])
		if slices.Contains(policyReaders, comp.name) {
			all = append(all, policyNeeds...)
		}
		if comp.servingSecret != "" {
			all = append(all, need{scope: own, verbs: "get watch", resource: "secrets", name: comp.servingSecret})
		}
		for _, n := range all {
			for _, namespace := range c.namespacesFor(comp, n.scope) {
				grants = append(grants, grant{n, comp.Spec.Template.Spec.ServiceAccountName, namespace})
			}
		}
	}
	return each(grants, func(d grant) ([]Finding, error) { return c.review(ctx, d) })
}

// namespacesFor returns the examined namespaces in which a component needs a permission.
func (c *cluster) namespacesFor(comp component, r scope) []string {
	switch {
	case r == own:
		return []string{c.SystemNamespace}
	case r == krmPods:
		return []string{comp.podNamespace}
	case r == clustered || len(comp.watches) == 0:
		return []string{metav1.NamespaceAll}
	case c.AllNamespaces:
		return comp.watches
	case comp.serves(c.Namespace):
		return []string{c.Namespace}
	}
	return nil
}

// review asks the API server, so that it does not matter which roles or which authorizer grant a permission.
func (c *cluster) review(ctx context.Context, d grant) ([]Finding, error) {
	resource := schema.ParseGroupResource(d.resource)
	var denied []string
	for verb := range strings.FieldsSeq(d.verbs) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:   fmt.Sprintf("system:serviceaccount:%s:%s", c.SystemNamespace, d.account),
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + c.SystemNamespace, "system:authenticated"},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: d.namespace, Verb: verb, Group: resource.Group, Resource: resource.Resource, Subresource: d.subresource, Name: d.name,
			},
		}}
		if err := c.Client.Create(ctx, review); apierrors.IsForbidden(err) {
			return nil, skipError("you may not create SubjectAccessReviews; an administrator can run this check")
		} else if err != nil {
			return nil, fmt.Errorf("review the access of %s: %w", d.account, err)
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	if len(denied) == 0 {
		return nil, nil
	}
	return []Finding{{Status: Failed, Namespace: c.SystemNamespace, Object: "serviceaccount/" + d.account,
		Problem: fmt.Sprintf("may not %s %s", strings.Join(denied, " or "), d.target()), Remedy: reinstall}}, nil
}

// target words what a grant is for.
func (d grant) target() string {
	text := d.resource
	if d.subresource != "" {
		text = "the " + d.subresource + " of " + text
	}
	if d.name != "" {
		text += "/" + d.name
	}
	switch {
	case d.namespace != metav1.NamespaceAll:
		return text + " in " + d.namespace
	case d.scope == served:
		return text + " in all namespaces"
	}
	return text
}
