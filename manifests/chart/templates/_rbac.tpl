{{/*
A component's ServiceAccount, and what it may do. Takes a dict:

  root      the chart's context
  name      the component, and its key in the values
  tenants   rules for the namespaces that Simmer serves: all of them, or each of watchNamespaces
  cluster   rules for what is in no namespace
  own       rules for Simmer's own namespace
  hook      optional annotations that make all of it a Helm hook

Each set of rules is optional, and is the text of a YAML list. Every rule needs a comment above it that says why,
from which docs/reference/permissions.md is generated.
*/}}
{{- define "simmer.rbac" -}}
{{- $name := print "simmer-" .name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "simmer.metadata" (list .root .name) | nindent 2 }}
  {{- with .hook | default (get .root.Values .name | default dict).serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- include "simmer.grant" (list . $name "" .cluster) }}
{{- include "simmer.grant" (list . $name .root.Release.Namespace .own) }}
{{- range .root.Values.watchNamespaces | default (list "") }}
{{- include "simmer.grant" (list $ (print $name "-tenants") . $.tenants) }}
{{- end }}
{{- end }}

{{/*
A role and its binding, if there are rules. Takes (list COMPONENT NAME NAMESPACE RULES), where COMPONENT is
the dict of simmer.rbac, and an empty NAMESPACE means the whole cluster.
*/}}
{{- define "simmer.grant" -}}
{{- $component := index . 0 }}
{{- $name := index . 1 }}
{{- $namespace := index . 2 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "simmer.labels" $component.name | fromYaml) }}
{{- with $namespace }}
{{- $_ := set $metadata "namespace" . }}
{{- end }}
{{- with $component.hook }}
{{- $_ := set $metadata "annotations" . }}
{{- end }}
{{- with index . 3 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: simmer-{{ $component.name }}, namespace: {{ quote $component.root.Release.Namespace }}}
{{- end }}
{{- end }}

{{/*
Binds a Role that opens the API server's proxy to whoever proxyAccess names. Takes (list $ COMPONENT ROLE).
With nobody named the binding stays, so that applying it takes away what an earlier one gave.
*/}}
{{- define "simmer.proxyBinding" }}
{{- $root := first . }}
{{- $access := $root.Values.proxyAccess | default dict }}
{{- $groups := $access.groups | default list }}
{{- if ne $access.serviceAccounts false }}
{{- $groups = prepend $groups "system:serviceaccounts" }}
{{- end }}
{{- $subjects := list }}
{{- range $kind, $names := dict "Group" $groups "User" ($access.users | default list) }}
{{- range uniq $names }}
{{- $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" $kind "name" .) }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ last . }}
  namespace: {{ $root.Release.Namespace }}
  labels:
    {{- include "simmer.labels" (index . 1) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ last . }}}
subjects:
  {{- toYaml $subjects | nindent 2 }}
{{- end }}
