{{- $krm := .Values.krm }}
{{- if $krm.enabled }}
{{- if eq $krm.podNamespace .Release.Namespace }}
{{- fail "krm.podNamespace: the runner starts any pod there, which could then mount Simmer's Secrets; choose another namespace" }}
{{- end }}
{{- $flags := dict
  "pod-namespace" $krm.podNamespace
  "function-pod-template" "simmer-krm"
  "default-image-prefix" $krm.defaultImagePrefix
  "allowed-images" (join "," $krm.allowedImages)
  "warm" (join "," $krm.warm)
  "pull-secrets" (join "," $krm.pullSecrets)
  "pod-ttl" $krm.podTTL
  "max-parallel-pods-per-function" (int $krm.maxPods)
  "max-images" (int $krm.maxImages)
  "concurrency" (int $krm.concurrency)
  "queue-depth" (int $krm.queueDepth)
  "queue-timeout" $krm.queueTimeout
  "timeout" $krm.timeout
  "max-request-body-size" (int $krm.maxMessageBytes)
}}
{{- $drain := add (include "simmer.seconds" $krm.queueTimeout) (include "simmer.seconds" $krm.timeout) 5 -}}
{{ include "simmer.component" (dict "root" . "name" "krm" "portName" "grpc" "port" 9445 "servicePort" 9445 "flags" $flags
  "gracePeriodSeconds" $drain "env" (dict "WRAPPER_SERVER_IMAGE" (include "simmer.image" (list . "server")))) }}
---
# A key that is missing means the built-in template.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "simmer.metadata" (list . "krm") | nindent 2 }}
{{- if or $krm.template $krm.serviceTemplate }}
data:
  {{- range $key := list "template" "serviceTemplate" }}
  {{- with get $krm $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
{{- if $krm.createNamespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $krm.podNamespace }}
  labels:
    {{- include "simmer.labels" "krm" | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
{{- end }}
