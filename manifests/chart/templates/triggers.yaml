{{- $flags := dict
  "router-address" (printf "simmer-router-internal.%s.svc:8443" .Release.Namespace)
  "async-backlog" (int64 .Values.async.backlog)
  "async-replicas" (int64 .Values.async.replicas)
  "async-max-attempts" (int64 .Values.async.maxAttempts)
}}
{{- /* A tick's call has a minute to end. */}}
{{- $component := dict "root" . "name" "triggers" "flags" $flags "gracePeriodSeconds" 75 }}
{{- include "simmer.broker" $component -}}
{{ include "simmer.component" $component }}
