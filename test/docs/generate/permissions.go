package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"simmer.dev/simmer/internal/testutil/markdown"
)

//go:embed permissions.md.tmpl
var permissionsTemplate string

// renderChart returns the chart's manifests, with every option that adds a rule turned on.
// Each namespace is named by the word that the page has for it.
func renderChart(root string) (string, error) {
	helm := exec.Command("helm", "template", "simmer", filepath.Join(root, "manifests/chart"), "--namespace=own",
		"--set=watchNamespaces={served},krm.enabled=true,krm.podNamespace=krm,router.tls.secretName=YOURS",
		"--set=webhook.certificate.mode=cert-manager,webhook.certificate.secretName=YOURS")
	var stderr strings.Builder
	helm.Stderr = &stderr
	manifests, err := helm.Output()
	if err != nil {
		return "", fmt.Errorf("helm template: %w: %s", err, &stderr)
	}
	return string(manifests), nil
}

// An rbacObject is a role or a binding. Kubernetes' own types would lose the comments on rules.
type rbacObject struct {
	Kind     string
	Metadata struct {
		Name, Namespace string
		Labels          map[string]string
	}
	Rules    []rule
	RoleRef  struct{ Kind, Name string } `yaml:"roleRef"`
	Subjects []struct{ Kind, Name string }
}

type rule struct {
	APIGroups       []string `yaml:"apiGroups"`
	Resources       []string
	ResourceNames   []string `yaml:"resourceNames"`
	NonResourceURLs []string `yaml:"nonResourceURLs"`
	Verbs           []string
	why             string
}

// UnmarshalYAML keeps the comment above the rule.
func (r *rule) UnmarshalYAML(node *yaml.Node) error {
	type plain rule
	r.why = yamlProse(node.HeadComment)
	return node.Decode((*plain)(r))
}

// what names a rule's resources as kubectl does, with their groups.
func (r rule) what() string {
	names := slices.Clone(r.NonResourceURLs)
	for _, group := range r.APIGroups {
		for _, resource := range r.Resources {
			resource, subresource, _ := strings.Cut(resource, "/")
			names = append(names, strings.TrimSuffix(strings.TrimSuffix(resource+"."+group, ".")+"/"+subresource, "/"))
		}
	}
	if len(r.ResourceNames) > 0 {
		return codeList(names) + " named " + codeList(r.ResourceNames)
	}
	return codeList(names)
}

func codeList(names []string) string {
	return markdown.Code(strings.Join(names, "`, `"))
}

// A holder is who has a role, and where.
type holder struct {
	names      []string
	where      string
	components bool // whether the names are of ServiceAccounts
}

// holders returns who has a role. For a ClusterRole that the chart does not bind, that is the built-in role which
// it joins, or else its own name.
func holders(role rbacObject, objects []rbacObject) (all []holder) {
	for _, binding := range objects {
		inScope := role.Kind == "ClusterRole" || binding.Metadata.Namespace == role.Metadata.Namespace
		if binding.RoleRef.Kind != role.Kind || binding.RoleRef.Name != role.Metadata.Name || !inScope {
			continue
		}
		h := holder{where: cmp.Or(binding.Metadata.Namespace, "cluster"), components: true}
		for _, subject := range binding.Subjects {
			h.names = append(h.names, subject.Name)
			h.components = h.components && subject.Kind == "ServiceAccount"
		}
		all = append(all, h)
	}
	for _, label := range slices.Sorted(maps.Keys(role.Metadata.Labels)) {
		if name, ok := strings.CutPrefix(label, "rbac.authorization.k8s.io/aggregate-to-"); ok {
			all = append(all, holder{names: []string{name}, where: "bound"})
		}
	}
	if len(all) == 0 {
		return []holder{{names: []string{role.Metadata.Name}, where: "bound"}}
	}
	return all
}

func permissionsPage(text, manifests string) (string, error) {
	objects, err := readRBAC(manifests)
	if err != nil {
		return "", err
	}
	var rows struct {
		Component     map[string][]string // by ServiceAccount
		Shared, Users []string
	}
	rows.Component = map[string][]string{}
	var errs []error
	for _, role := range objects {
		for _, r := range role.Rules {
			if r.why == "" {
				errs = append(errs, fmt.Errorf("%s %s: the rule for %s needs a comment above it that says why", role.Kind, role.Metadata.Name, r.what()))
			}
			for _, h := range holders(role, objects) {
				cells := []string{codeList(h.names), h.where, r.what(), strings.Join(r.Verbs, ", "), r.why}
				switch {
				case !h.components:
					rows.Users = append(rows.Users, row(cells...))
				case len(h.names) == 1:
					rows.Component[h.names[0]] = append(rows.Component[h.names[0]], row(cells[1:]...))
				default:
					rows.Shared = append(rows.Shared, row(cells...))
				}
			}
		}
	}
	if len(errs) > 0 {
		return "", errors.Join(errs...)
	}
	return fill("the RBAC rules in manifests/chart/templates and their comments", text, nil, rows)
}

// readRBAC returns the roles and bindings among manifests.
func readRBAC(manifests string) (objects []rbacObject, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(manifests))
	for {
		var object rbacObject
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("read the rendered chart: %w", err)
		}
		if slices.Contains([]string{"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"}, object.Kind) {
			objects = append(objects, object)
		}
	}
}
