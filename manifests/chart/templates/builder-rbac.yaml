{{- define "simmer.builder.tenants" }}
# Follow each Function's source.
- apiGroups: [simmer.dev]
  resources: [functions]
  verbs: [get, list, watch]
# Write `status.source`.
- apiGroups: [simmer.dev]
  resources: [functions/status]
  verbs: [patch]
# Follow the sources that are ConfigMaps. Jobs mount Secrets, so the builder never reads one.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
# Know each pool's image, and where its pods may run.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
# Run the Jobs that fetch and build.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
# Learn how a Job's pod is doing.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# Say why a Job has no pod.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# Record Events.
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- define "simmer.builder.own" }}
# Create its Lease. RBAC cannot limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# Elect a leader.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [simmer-builder]
  verbs: [get, update]
# Read its own certificate.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [simmer-builder-tls]
  verbs: [get, list, watch]
{{- end -}}

{{ include "simmer.rbac" (dict "root" . "name" "builder"
  "tenants" (include "simmer.builder.tenants" .)
  "own" (include "simmer.builder.own" .)
) }}
