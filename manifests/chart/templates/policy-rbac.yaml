apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: simmer-policy-reader
  labels:
    {{- include "simmer.labels" "policy" | nindent 4 }}
rules:
  # Know the Policies that each namespace must obey.
  - apiGroups: [simmer.dev]
    resources: [policies]
    verbs: [list, watch]
  # Know which namespaces a Policy selects by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: simmer-policy-reader
  labels:
    {{- include "simmer.labels" "policy" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: simmer-policy-reader}
subjects:
  {{- range list "webhook" "poolctl" "builder" "router" "triggers" }}
  - {kind: ServiceAccount, name: simmer-{{ . }}, namespace: {{ $.Release.Namespace | quote }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: simmer-policy-auditor
  labels:
    {{- include "simmer.labels" "policy" | nindent 4 }}
rules:
  # List, in a Policy's status, the objects that break it.
  - apiGroups: [simmer.dev]
    resources: [policies/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: simmer-policy-auditor
  labels:
    {{- include "simmer.labels" "policy" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: simmer-policy-auditor}
subjects:
  - {kind: ServiceAccount, name: simmer-poolctl, namespace: {{ .Release.Namespace | quote }}}
