{{- $router := .Values.router }}
{{- $flags := dict
  "name" "$(POD_NAME)"
  "poolctl-address" (printf "simmer-poolctl.%s.svc:9090" .Release.Namespace)
  "invoke-port" (include "simmer.invokePort" .)
  "fallback-url" $router.fallbackURL
  "tls-secret" $router.tls.secretName
  "h2c" $router.h2c
  "trusted-proxies" (join "," $router.trustedProxies)
  "queue-timeout" $router.queueTimeout
  "queue-depth" (int64 $router.queueDepth)
  "max-header-bytes" (int64 $router.maxHeaderBytes)
  "max-body-bytes" (int64 $router.maxBodyBytes)
  "max-async-body-bytes" (int64 .Values.async.maxBodyBytes)
  "client-timeout" $router.clientTimeout
  "shutdown-delay" $router.shutdownDelay
  "shutdown-timeout" $router.shutdownTimeout
}}
{{- $ports := list (dict "name" "internal" "port" 8082) (dict "name" "delivery" "port" 8443) (dict "name" "invoke" "port" (include "simmer.invokePort" .)) }}
{{- if $router.tls.secretName }}
{{- $ports = append $ports (dict "name" "https" "port" 8444 "servicePort" 443 "nodePort" $router.tls.nodePort) }}
{{- else if $router.tls.only }}
{{- fail "router.tls.only: set router.tls.secretName too" }}
{{- end }}
{{- $plainPort := ternary 0 80 $router.tls.only }}
{{- $grace := add (include "simmer.seconds" $router.shutdownDelay) (include "simmer.seconds" $router.shutdownTimeout) 10 }}
{{- $component := dict "root" . "name" "router" "portName" "http" "port" 8080 "servicePort" $plainPort "extraPorts" $ports "flags" $flags "gracePeriodSeconds" $grace }}
{{- /* GKE's Ingress makes its health check of a readiness probe, but only of one on the serving port. */}}
{{- $_ := set $component "readiness" `{path: "/.;healthz", port: http}` }}
{{- include "simmer.broker" $component -}}
{{ include "simmer.component" $component }}
