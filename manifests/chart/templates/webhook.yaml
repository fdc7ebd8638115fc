{{- $flags := dict
  "fetcher-image" (include "simmer.image" (list . "fetcher"))
  "fetcher-port" .Values.fetcher.port
  "fetcher-cpu" .Values.fetcher.cpu
  "fetcher-memory" .Values.fetcher.memory
  "volume-size" .Values.fetcher.volumeSize
  "certificate-secret" (include "simmer.servingSecret" .)
  "certificate-lifetime" .Values.webhook.certificate.lifetime
}}
{{- include "simmer.component" (dict "root" . "name" "webhook" "portName" "https" "port" (int .Values.webhook.port) "servicePort" 443 "flags" $flags
  "podLabels" (dict "simmer.dev/issues-tickets" "true")) }}
