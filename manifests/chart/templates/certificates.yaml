{{- /* The Secret that someone other than Simmer fills with the webhook's certificate, if there is one. */}}
{{- define "simmer.servingSecret" -}}
{{- with .Values.webhook.certificate }}
{{- .secretName | default (ternary "simmer-webhook-serving" "" (eq .mode "cert-manager")) }}
{{- end }}
{{- end }}

{{- $certificate := .Values.webhook.certificate }}
{{- $issuer := $certificate.certManager.issuerRef }}
{{- $duration := $certificate.certManager.duration }}
{{- $certManager := eq $certificate.mode "cert-manager" }}
{{- if and (eq $certificate.mode "secret") (not $certificate.secretName) }}
{{- fail "webhook.certificate.mode=secret needs webhook.certificate.secretName" }}
{{- else if and (eq $certificate.mode "self-managed") $certificate.secretName }}
{{- fail "webhook.certificate.secretName needs webhook.certificate.mode=secret or cert-manager" }}
{{- else if and (not $certManager) (or $issuer.name $duration) }}
{{- fail "webhook.certificate.certManager needs webhook.certificate.mode=cert-manager" }}
{{- else if and (not $issuer.name) (or (ne $issuer.kind "Issuer") (ne $issuer.group "cert-manager.io")) }}
{{- fail "webhook.certificate.certManager.issuerRef needs a name" }}
{{- else if and $duration (lt (include "simmer.seconds" ($duration | default "0s") | int) 3600) }}
{{- fail "webhook.certificate.certManager.duration must be 1h or more" }}
{{- end }}

{{- with include "simmer.servingSecret" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: simmer-serving-certificate
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "simmer.labels" "webhook" | nindent 4 }}
rules:
  # Serve a certificate that cert-manager or you issue.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote . }}]
    verbs: [get, list, watch]
  # Learn whether to ask cert-manager for that certificate, and how.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [simmer-cert-manager]
    verbs: [get, list, watch]
  {{- if $certManager }}
  # Ask cert-manager for the certificate, only in that mode. Server-side apply names what it creates, so the rule
  # allows no other Certificate.
  - apiGroups: [cert-manager.io]
    resources: [certificates{{ if not $issuer.name }}, issuers{{ end }}]
    resourceNames: [simmer-webhook]
    verbs: [create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: simmer-serving-certificate
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "simmer.labels" "webhook" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: simmer-serving-certificate}
subjects:
  - {kind: ServiceAccount, name: simmer-webhook, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- if $certManager }}
---
# The webhook makes cert-manager's objects from this, so Simmer may be installed before cert-manager is.
apiVersion: v1
kind: ConfigMap
metadata:
  name: simmer-cert-manager
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "simmer.labels" "webhook" | nindent 4 }}
data:
  issuerName: {{ quote $issuer.name }}
  issuerKind: {{ quote $issuer.kind }}
  issuerGroup: {{ quote $issuer.group }}
  duration: {{ quote $duration }}
{{- end }}
