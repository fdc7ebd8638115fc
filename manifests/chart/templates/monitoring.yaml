{{- $labels := include "simmer.labels" "metrics" }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "simmer.metadata" (list $ "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: simmer
  ports:
    - {name: admin, port: 8081, targetPort: admin}
---
# Prometheus scrapes as this account, and so shows no component its own token, which can do more.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "simmer.metadata" (list $ "metrics") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "simmer.metadata" (list $ "metrics") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: simmer-metrics
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: simmer-metrics
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: simmer-metrics-reader}
subjects:
  - {kind: ServiceAccount, name: simmer-metrics, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "simmer.monitoringMetadata" (list $ .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  endpoints:
    - port: admin
      interval: {{ .interval }}
      scheme: https
      authorization:
        credentials: {name: simmer-metrics, key: token}
      # Pods' addresses are reused, so an unverified server could be a tenant's.
      tlsConfig:
        serverName: metrics.simmer.dev
        ca:
          secret: {name: simmer-metrics-tls, key: ca.crt}
      # The label "namespace" is the tenant's, and not that of the pod which was scraped.
      honorLabels: true
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: simmer-$1
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "simmer.monitoringMetadata" (list $ .labels) | nindent 2 }}
spec:
  {{- $.Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "simmer.monitoringMetadata" (list $ .labels) | nindent 2 }}
data:
  simmer.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}

{{- /* Takes (list $ LABELS). */}}
{{- define "simmer.monitoringMetadata" -}}
name: simmer-metrics
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- merge (include "simmer.labels" "metrics" | fromYaml) (last . | default dict) | toYaml | nindent 2 }}
{{- end }}
