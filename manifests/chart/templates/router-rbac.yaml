{{- define "simmer.router.tenants" }}
# Stop using an instance that is gone, and know which namespace calls an internal Route.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# Route calls.
- apiGroups: [simmer.dev]
  resources: [functions, routes]
  verbs: [list, watch]
# Check who may call a function through the API server.
- apiGroups: [simmer.dev]
  resources: [invocations]
  verbs: [list, watch]
# Check that a JWT issuer is a Service of its Route's namespace.
- apiGroups: [""]
  resources: [services]
  verbs: [get]
{{- end }}

{{- define "simmer.router.own" }}
# Read its own certificate, and the one for HTTPS.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [simmer-router-tls{{ with .Values.router.tls.secretName }}, {{ quote . }}{{ end }}]
  verbs: [get, list, watch]
{{- end -}}

{{ include "simmer.rbac" (dict "root" . "name" "router"
  "tenants" (include "simmer.router.tenants" .)
  "own" (include "simmer.router.own" .)
) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: simmer-invoke
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "simmer.labels" "router" | nindent 4 }}
rules:
  # Reach the routers' port for `simmer function invoke`, which admits only the holder of an Invocation.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:simmer-router-internal:tls-invoke", "https:simmer-relay:tls-invoke"]
    verbs: [get]
  # Learn whether the way there leads through the webhook's relay.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [simmer-relay]
    verbs: [get]
{{- include "simmer.proxyBinding" (list . "router" "simmer-invoke") }}
