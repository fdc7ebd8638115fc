{{/* The labels that select a component's pods. Takes the component's name. */}}
{{- define "simmer.labels" -}}
app.kubernetes.io/name: simmer
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The name, namespace and labels of a component's objects. Takes (list $ COMPONENT). */}}
{{- define "simmer.metadata" -}}
name: simmer-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "simmer.labels" (last .) | nindent 2 }}
{{- end }}

{{/* An image reference. Takes (list $ "server") or (list $ "fetcher"). */}}
{{- define "simmer.image" -}}
{{- $root := first . }}
{{- $version := get $root.Values.image (last .) }}
{{- $root.Values.image.registry }}/simmer-{{ last . }}
{{- if $version.digest }}@{{ $version.digest }}{{ else }}:{{ $version.tag | default $root.Chart.AppVersion }}{{ end }}
{{- end }}

{{/* The whole seconds in a duration such as 1m30s. */}}
{{- define "simmer.seconds" -}}
{{- $start := toDate "2006" "2000" }}
{{- sub (mustDateModify . $start | unixEpoch) (unixEpoch $start) }}
{{- end }}

{{/*
The ports that the control plane dials. They take $. On a node's network, 10250 is the kubelet's.
`helm upgrade --reuse-values` leaves out the values that an older chart lacked, so templates repeat those defaults.
*/}}
{{- define "simmer.webhookPort" -}}
{{- .Values.webhook.port | default (ternary 10250 10270 (not .Values.webhook.hostNetwork)) | int }}
{{- end }}

{{- define "simmer.storePort" -}}
{{- .Values.store.port | default 10250 | int }}
{{- end }}

{{- define "simmer.invokePort" -}}
{{- .Values.router.invokePort | default 10250 | int }}
{{- end }}
