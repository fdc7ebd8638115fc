{{/* A NetworkPolicy's peer for one of Simmer's components, on one line. Takes (list $ COMPONENT). */}}
{{- define "simmer.network.component" -}}
{{- $namespace := dict "kubernetes.io/metadata.name" (first .).Release.Namespace }}
{{- dict "namespaceSelector" (dict "matchLabels" $namespace) "podSelector" (dict "matchLabels" (include "simmer.labels" (last .) | fromYaml)) | toJson }}
{{- end }}

{{/* The selector of the pods that have a label, whatever its value. Takes the label. */}}
{{- define "simmer.network.having" -}}
{{- dict "matchExpressions" (list (dict "key" . "operator" "Exists")) | toJson }}
{{- end }}

{{/* The peer for the pods with a label in the namespaces that Simmer serves. Takes (list $ LABEL). */}}
{{- define "simmer.network.tenants" -}}
{{- $namespaces := dict }}
{{- with (first .).Values.watchNamespaces }}
{{- $namespaces = dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .)) }}
{{- end }}
{{- dict "namespaceSelector" $namespaces "podSelector" (include "simmer.network.having" (last .) | fromJson) | toJson }}
{{- end }}

{{/* An egress rule for one TCP port of a component's pods. Takes (list $ COMPONENT PORT). */}}
{{- define "simmer.network.to" -}}
- to: [{{ include "simmer.network.component" (initial .) }}]
  ports: [{port: {{ last . }}}]
{{- end }}

{{/* Egress rules. They take $. */}}
{{- define "simmer.network.toDNS" -}}
- ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 5353, protocol: UDP}, {port: 5353}]
  {{- with .Values.networkPolicy.dns }}
  to: {{ toJson . }}
  {{- end }}
{{- end }}

{{/* What all of Simmer's own pods may dial. Some clusters give pods the API server by name. */}}
{{- define "simmer.network.commonEgress" -}}
{{- $network := .Values.networkPolicy }}
{{- include "simmer.network.toDNS" . }}
- ports:
    {{- range $network.apiServerPorts | default (list 443 6443) }}
    - port: {{ . }}
    {{- end }}
  {{- with $network.apiServer }}
  to: {{ toJson . }}
  {{- end }}
{{- range $network.egress }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The start of a component's NetworkPolicy, up to its rules. Takes (list $ COMPONENT). */}}
{{- define "simmer.network.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "simmer.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "simmer.labels" (last .) | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end }}
