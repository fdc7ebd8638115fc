{{- define "simmer.webhook.tenants" }}
# To warn of what else selects or scales a Deployment that becomes a pool.
- apiGroups: [""]
  resources: [services]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
{{- end }}

{{- define "simmer.webhook.cluster" }}
# To keep its own caBundle and key current.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [simmer]
  verbs: [get, list, watch, patch]
# To check that a Function's author may read the Secrets that it names.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "simmer.webhook.own" }}
# To require no ticket while an upgrade has left a replica that issues none.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# RBAC cannot limit creation by name.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [simmer-ca, simmer-webhook-tls, simmer-poolctl-tls, simmer-router-tls, simmer-store-tls, simmer-builder-tls, simmer-triggers-tls, simmer-metrics-tls]
  verbs: [get, list, watch, update]
{{- end -}}

{{ include "simmer.rbac" (dict "root" . "name" "webhook"
  "tenants" (include "simmer.webhook.tenants" .)
  "cluster" (include "simmer.webhook.cluster" .)
  "own" (include "simmer.webhook.own" .)
) }}
