{{- $flags := dict
  "fetcher-image" (include "simmer.image" (list . "fetcher"))
  "fetcher-port" .Values.fetcher.port
  "fetcher-cpu" .Values.fetcher.cpu
  "fetcher-memory" .Values.fetcher.memory
  "volume-size" .Values.fetcher.volumeSize
  "certificate-secret" (include "simmer.servingSecret" .)
  "certificate-lifetime" .Values.webhook.certificate.lifetime
}}
{{- $port := include "simmer.webhookPort" . | int }}
{{- $component := dict "root" . "name" "webhook" "portName" "https" "port" $port "servicePort" 443 "flags" $flags
  "podLabels" (dict "simmer.dev/issues-tickets" "true") }}
{{- if .Values.webhook.hostNetwork }}
{{- if or (and (ge $port 10247) (le $port 10250)) (gt $port 65532) }}
{{- fail "webhook.port: with webhook.hostNetwork, it and the next three ports must be free on a node, where the kubelet has 10250" }}
{{- end }}
{{- /* A control plane that cannot reach the webhook's pods cannot reach the store's or the routers' either. */}}
{{- $_ := set $flags "relay" (printf "%d=simmer-store.%s.svc:8443,%d=simmer-router-internal.%s.svc:10250" (add $port 1) .Release.Namespace (add $port 2) .Release.Namespace) }}
{{- $_ := set $component "extraPorts" (list (dict "name" "upload" "port" (add $port 1)) (dict "name" "invoke" "port" (add $port 2))) }}
{{- $_ := set $component "adminPort" (add $port 3) }}
{{- $_ := set $component "hostNetwork" true -}}
# The CLI goes through this Service wherever it exists.
apiVersion: v1
kind: Service
metadata:
  name: simmer-relay
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "simmer.labels" "webhook" | nindent 4 }}
spec:
  selector:
    {{- include "simmer.labels" "webhook" | nindent 4 }}
  ports:
    - {name: tls-upload, port: 8443, targetPort: upload}
    - {name: tls-invoke, port: 10250, targetPort: invoke}
---
{{- end }}
{{ include "simmer.component" $component }}
