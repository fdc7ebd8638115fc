{{- /* The runner does not authenticate its callers, so these come with it. networkPolicy.enabled adds the limits on egress. */}}
{{- if .Values.krm.enabled }}
{{- $lockedDown := .Values.networkPolicy.enabled }}
{{- $functions := dict "matchLabels" (dict "app.kubernetes.io/managed-by" "simmer-krm") }}
{{- $namespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Values.krm.podNamespace) }}
{{- $porch := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" "porch-system")) -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "simmer.metadata" (list . "krm") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "simmer.labels" "krm" | nindent 6 }}
  policyTypes: [Ingress{{ if $lockedDown }}, Egress{{ end }}]
  ingress:
    - from: {{ .Values.krm.callers | default (list $porch) | toJson }}
      ports: [{port: 9445}]
    {{- if not $lockedDown }}
    # Metrics stay as reachable as every other component's.
    - ports: [{port: 8081}]
    {{- else }}
  egress:
    - to: [{{ dict "namespaceSelector" $namespace "podSelector" $functions | toJson }}]
      ports: [{port: 9446}]
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: simmer-krm-functions
  namespace: {{ quote .Values.krm.podNamespace }}
  labels:
    {{- include "simmer.labels" "krm" | nindent 4 }}
spec:
  podSelector: {{ toJson $functions }}
  {{- /* With Egress and no rule for it, a function has no network, as under kpt. */}}
  policyTypes: [Ingress{{ if $lockedDown }}, Egress{{ end }}]
  ingress:
    - from: [{{ include "simmer.network.component" (list . "krm") }}]
      ports: [{port: 9446}]
{{- end }}
