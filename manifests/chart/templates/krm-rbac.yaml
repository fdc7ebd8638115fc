{{- define "simmer.krm.own" }}
# Read the templates of the functions' pods.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [simmer-krm]
  verbs: [get]
# Say what is wrong with a template.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "simmer.krm.functions" }}
# Run the functions' pods, and mark those that are in use.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, create, patch, delete]
# Keep a Service for each function.
- apiGroups: [""]
  resources: [services]
  verbs: [list, create, delete]
# Read an image's entrypoint with the pull Secrets that its pod uses.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
{{- end }}

{{- if .Values.krm.enabled }}
{{- $component := dict "root" . "name" "krm" "own" (include "simmer.krm.own" .) -}}
{{ include "simmer.rbac" $component }}
{{- include "simmer.grant" (list $component "simmer-krm-functions" .Values.krm.podNamespace (include "simmer.krm.functions" .)) }}
{{- end }}
