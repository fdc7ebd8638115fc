{{- /*
Helm never upgrades what is in a chart's crds/ folder, so the definitions are templates.
They outlive an uninstall, because deleting one deletes every Function or Route.
*/}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $_ := set $definition.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $definition.metadata "labels" (dict "app.kubernetes.io/name" "simmer") }}
---
{{ toYaml $definition }}
{{- end }}
