package manifests

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

// A grant is a rule, with who has it and where.
type grant struct {
	subject, namespace string
	rbacv1.PolicyRule
}

// grants returns every rule that the chart binds, and those that it offers for users.
func grants(t *testing.T, settings ...string) (all []grant) {
	t.Helper()
	manifests := render(t, settings...)
	unbound, rules := map[string]bool{}, map[string][]rbacv1.PolicyRule{}
	add := func(subject, namespace, role string) {
		if rules[role] == nil {
			t.Errorf("%s is bound to %s, which is not the chart's", subject, role)
		}
		delete(unbound, role)
		for _, rule := range rules[role] {
			all = append(all, grant{subject, namespace, rule})
		}
	}
	for _, role := range slices.Concat(every[rbacv1.Role](t, manifests, "Role"), every[rbacv1.Role](t, manifests, "ClusterRole")) {
		key := role.Namespace + "/" + role.Name
		unbound[key], rules[key] = true, role.Rules
		for label := range role.Labels {
			if name, ok := strings.CutPrefix(label, "rbac.authorization.k8s.io/aggregate-to-"); ok {
				add(name, "bound", key)
			}
		}
		if role.Name == "simmer-invoker" || role.Name == "simmer-metrics-reader" {
			add(role.Name, "bound", key)
		}
	}
	for _, binding := range slices.Concat(every[rbacv1.RoleBinding](t, manifests, "RoleBinding"), every[rbacv1.RoleBinding](t, manifests, "ClusterRoleBinding")) {
		key := "/" + binding.RoleRef.Name
		if binding.RoleRef.Kind == "Role" {
			key = binding.Namespace + key
		}
		for _, subject := range binding.Subjects {
			add(strings.TrimPrefix(subject.Name, "simmer-"), binding.Namespace, key)
		}
	}
	for role := range unbound {
		t.Errorf("nothing is bound to %s", role)
	}
	return all
}

// resources names a rule's resources as kubectl does, with their groups.
func (g grant) resources() (names []string) {
	for _, group := range g.APIGroups {
		for _, resource := range g.Resources {
			resource, subresource, _ := strings.Cut(resource, "/")
			names = append(names, strings.TrimSuffix(strings.TrimSuffix(resource+"."+group, ".")+"/"+subresource, "/"))
		}
	}
	return append(names, g.NonResourceURLs...)
}

// spellOut adds one entry for each thing that the grant allows, so that rules compare however they are grouped.
func (g grant) spellOut(into map[string]bool) {
	names := g.ResourceNames
	if len(names) == 0 {
		names = []string{"of any name"}
	}
	for _, resource := range g.resources() {
		for _, name := range names {
			for _, verb := range g.Verbs {
				into[fmt.Sprintf("%s | %s | %s %s | %s", g.subject, g.namespace, resource, name, verb)] = true
			}
		}
	}
}

// grants makes the checks. Every option that adds a role is on.
func TestOptionalRolesAreBound(t *testing.T) {
	grants(t, "watchNamespaces={shop}", "krm.enabled=true", "webhook.certificate.mode=cert-manager")
}

func TestNamedNamespacesTurnRightsOverTenantsIntoRoles(t *testing.T) {
	spell := func(grants []grant, widen string) map[string]bool {
		all := map[string]bool{}
		for _, g := range grants {
			if g.namespace == widen {
				g.namespace = ""
			}
			g.spellOut(all)
		}
		return all
	}
	named := grants(t, "watchNamespaces={shop}")
	if !maps.Equal(spell(grants(t), ""), spell(named, "shop")) {
		t.Error("the default install differs by more than having in every namespace what the other has in shop")
	}
	inNoNamespace := []string{
		"nodes", "namespaces", "policies", "policies/status", "tokenreviews", "subjectaccessreviews",
		"mutatingwebhookconfigurations", "validatingwebhookconfigurations",
	}
	for _, g := range named {
		for _, resource := range g.Resources {
			readsNodeLeases := resource == "leases" && slices.Equal(g.Verbs, []string{"get"})
			if g.namespace == "" && !slices.Contains(inNoNamespace, resource) && !readsNodeLeases {
				t.Errorf("%s may %v %s in every namespace", g.subject, g.Verbs, resource)
			}
		}
	}
}
