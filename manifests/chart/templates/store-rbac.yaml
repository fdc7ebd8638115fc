{{- define "simmer.store.tenants" }}
# Accept only content that a Function declares, and keep what a Function names.
- apiGroups: [simmer.dev]
  resources: [functions]
  verbs: [get, list, watch]
# Keep the content that a rollback needs.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list]
{{- end }}

{{- define "simmer.store.cluster" }}
# Check that a Job's ticket comes from a pod in its namespace.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}

{{- define "simmer.store.own" }}
# Read its own certificate.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [simmer-store-tls]
  verbs: [get, list, watch]
{{- end -}}

{{ include "simmer.rbac" (dict "root" . "name" "store"
  "tenants" (include "simmer.store.tenants" .)
  "cluster" (include "simmer.store.cluster" .)
  "own" (include "simmer.store.own" .)
) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: simmer-upload
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "simmer.labels" "store" | nindent 4 }}
rules:
  # Upload code. The store accepts only what a Function declares, and this rule allows no reading.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:simmer-store:https", "https:simmer-relay:tls-upload"]
    verbs: [create, update]
  # Learn whether the way there leads through the webhook's relay.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [simmer-relay]
    verbs: [get]
{{- include "simmer.proxyBinding" (list . "store" "simmer-upload") }}
