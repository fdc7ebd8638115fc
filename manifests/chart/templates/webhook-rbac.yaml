{{- define "simmer.webhook.tenants" }}
# Warn of a Service that selects a new pool's pods.
- apiGroups: [""]
  resources: [services]
  verbs: [list]
# Warn of another Deployment that selects a new pool's pods.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list]
# Warn of an autoscaler that scales a new pool.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
# Warn of a disruption budget that selects a new pool's pods.
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
{{- end }}

{{- define "simmer.webhook.cluster" }}
# Keep its own `caBundle` and the key for tickets current.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [simmer]
  verbs: [get, list, watch, patch]
# Check that an author may use what a resource names, such as a Function's Secrets.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "simmer.webhook.own" }}
# Require no ticket while an upgrade has left a replica that issues none.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# Create the Secrets of the certificates. RBAC cannot limit a create to one name.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
# Rotate the certificates.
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
