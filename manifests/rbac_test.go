package manifests

import (
	"fmt"
	"maps"
	"os"
	"regexp"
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

// permissions spells a row of the table out, so that its rows need not be the chart's rules.
func permissions(into map[string]bool, subjects []string, where string, resources, names, verbs []string) {
	if len(names) == 0 {
		names = []string{"of any name"}
	}
	for _, subject := range subjects {
		for _, resource := range resources {
			for _, name := range names {
				for _, verb := range verbs {
					into[fmt.Sprintf("%s | %s | %s %s | %s", subject, where, resource, name, verb)] = true
				}
			}
		}
	}
}

var permissionRow = regexp.MustCompile(`(?m)^\| ([^|]+) \| (cluster|served|own|krm|bound) \| ([^|]+?)(?: named ([^|]+))? \| ([^|]+) \| [^|]+ \|$`)

func TestSecurityPageGivesTheReasonForEveryPermissionAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../docs/security.md")
	must(t, err)
	list := func(cell string) []string {
		return strings.Fields(strings.NewReplacer("`", "", ",", "", "YOURS", "yours").Replace(cell))
	}
	documented := map[string]bool{}
	for _, row := range permissionRow.FindAllStringSubmatch(string(page), -1) {
		permissions(documented, list(row[1]), row[2], list(row[3]), list(row[4]), list(row[5]))
	}

	granted := map[string]bool{}
	places := map[string]string{"": "cluster", "shop": "served", "simmer-system": "own", "runners": "krm", "bound": "bound"}
	// Every option that adds a rule is on.
	for _, g := range grants(t, "watchNamespaces={shop}", "router.tls.secretName=yours", "krm.enabled=true", "krm.podNamespace=runners",
		"webhook.certificate.mode=cert-manager", "webhook.certificate.secretName=yours") {
		permissions(granted, []string{g.subject}, places[g.namespace], g.resources(), g.ResourceNames, g.Verbs)
	}
	for _, permission := range slices.Sorted(maps.Keys(granted)) {
		if !documented[permission] {
			t.Errorf("docs/security.md lacks: %s", permission)
		}
	}
	for _, permission := range slices.Sorted(maps.Keys(documented)) {
		if !granted[permission] {
			t.Errorf("the chart does not grant: %s", permission)
		}
	}
}

func TestNamedNamespacesTurnRightsOverTenantsIntoRoles(t *testing.T) {
	spell := func(grants []grant, widen string) map[string]bool {
		all := map[string]bool{}
		for _, g := range grants {
			if g.namespace == widen {
				g.namespace = ""
			}
			permissions(all, []string{g.subject}, g.namespace, g.resources(), g.ResourceNames, g.Verbs)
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
			if g.namespace == "" && !slices.Contains(inNoNamespace, resource) {
				t.Errorf("%s may %v %s in every namespace", g.subject, g.Verbs, resource)
			}
		}
	}
}
