{{- /* These select on labels that a pod has from its start, so a claim never changes what it may reach. */}}
{{- $network := .Values.networkPolicy }}
{{- if $network.enabled }}
{{- range concat (.Values.watchNamespaces | default list) ($network.tenantNamespaces | default list) | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: simmer-pools
  namespace: {{ quote . }}
  labels:
    app.kubernetes.io/name: simmer
spec:
  podSelector: {{ include "simmer.network.having" "simmer.dev/environment" }}
  policyTypes: [Ingress, Egress]
  ingress:
    # Each pool chooses its ports.
    - from:
        - {{ include "simmer.network.component" (list $ "router") }}
        - {{ include "simmer.network.component" (list $ "poolctl") }}
      ports: [{protocol: TCP}]
  egress:
    {{- include "simmer.network.toDNS" $ | nindent 4 }}
    {{- include "simmer.network.to" (list $ "store" (include "simmer.storePort" $)) | nindent 4 }}
    # One function calls another through a Route, public or internal.
    - to: [{{ include "simmer.network.component" (list $ "router") }}]
      ports: [{port: 8080}, {port: 8082}, {port: 8444}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: simmer-jobs
  namespace: {{ quote . }}
  labels:
    app.kubernetes.io/name: simmer
spec:
  podSelector: {{ include "simmer.network.having" "simmer.dev/job" }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "simmer.network.toDNS" $ | nindent 4 }}
    {{- include "simmer.network.to" (list $ "store" (include "simmer.storePort" $)) | nindent 4 }}
    {{- range $network.jobEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
