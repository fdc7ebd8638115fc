{{- define "simmer.triggers.tenants" }}
# Run the Triggers.
- apiGroups: [simmer.dev]
  resources: [triggers]
  verbs: [get, list, watch]
# Report the status of Triggers.
- apiGroups: [simmer.dev]
  resources: [triggers/status]
  verbs: [patch]
# Record Events.
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Hold a Trigger's events back while its function does not exist.
- apiGroups: [simmer.dev]
  resources: [functions]
  verbs: [list, watch]
# Watch as the ServiceAccount that a Trigger names. Unlike impersonation, this passes through admission, where
# the policy `simmer-triggers` limits the namespaces, and limits a token's lifetime to ten minutes.
- apiGroups: [""]
  resources: [serviceaccounts/token]
  verbs: [create]
# Read the broker's credentials that a NATS trigger names. The rule does not allow listing Secrets.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
# Check that a NATS server is a Service of its Trigger's namespace.
- apiGroups: [""]
  resources: [services]
  verbs: [get]
{{- end }}

{{- define "simmer.triggers.own" }}
# Create its Lease. RBAC cannot limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# Elect a leader.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [simmer-triggers]
  verbs: [get, update]
# Read its own certificate.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [simmer-triggers-tls]
  verbs: [get, list, watch]
{{- end -}}

{{ include "simmer.rbac" (dict "root" . "name" "triggers"
  "tenants" (include "simmer.triggers.tenants" .)
  "own" (include "simmer.triggers.own" .)
) }}
---
# Narrows the right to create tokens, as RBAC cannot.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: simmer-triggers
  labels:
    {{- include "simmer.labels" "triggers" | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts/token], operations: [CREATE]}
  matchConditions:
    - name: asked-for-by-triggers
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:simmer-triggers'
  validations:
    - expression: "!request.namespace.startsWith('kube-') && request.namespace != '{{ .Release.Namespace }}'"
      message: a trigger cannot watch as a ServiceAccount of Kubernetes or of Simmer; put it in another namespace
      reason: Forbidden
    - expression: object.spec.expirationSeconds <= 600
      message: a trigger's token lasts at most ten minutes
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: simmer-triggers
  labels:
    {{- include "simmer.labels" "triggers" | nindent 4 }}
spec:
  policyName: simmer-triggers
  validationActions: [Deny]
