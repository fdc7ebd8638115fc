{{- $labels := include "simmer.labels" "metrics" }}
{{- $subjects := list }}
{{- range concat (list "webhook" "poolctl" "router" "store" "builder" "triggers") (ternary (list "krm") list .Values.krm.enabled) }}
{{- $subjects = append $subjects (dict "kind" "ServiceAccount" "name" (print "simmer-" .) "namespace" $.Release.Namespace) }}
{{- end -}}
# For scrapers. Metrics name every tenant's objects, so this joins none of the roles that tenants have.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: simmer-metrics-reader
  labels:
    {{- $labels | nindent 4 }}
rules:
  # Scrape every component. The chart binds this role only for its own ServiceMonitor.
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: simmer-metrics-server
  labels:
    {{- $labels | nindent 4 }}
rules:
  # Learn who a scraper is.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # Check that a scraper may read metrics.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: simmer-metrics-server
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: simmer-metrics-server}
subjects:
  {{- toYaml $subjects | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "simmer.metadata" (list . "metrics") | nindent 2 }}
rules:
  # Serve metrics over TLS.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [simmer-metrics-tls]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "simmer.metadata" (list . "metrics") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: simmer-metrics}
subjects:
  {{- toYaml $subjects | nindent 2 }}
