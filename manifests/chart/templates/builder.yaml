{{- $flags := dict
  "fetcher-image" (include "simmer.image" (list . "fetcher"))
  "job-storage" .Values.builder.jobStorage
  "store-address" (printf "simmer-store.%s.svc:8443" .Release.Namespace)
-}}
{{- /* Each of its four workers may be looking through a source of 1 GiB. */ -}}
{{ include "simmer.component" (dict "root" . "name" "builder" "flags" $flags "scratch" "5Gi") }}
