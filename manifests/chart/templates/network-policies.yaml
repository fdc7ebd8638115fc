{{- /* Ports are pods' ports, and numbers, since not every network plugin resolves names. */}}
{{- $network := .Values.networkPolicy }}
{{- if $network.enabled }}
{{- $webhookPort := include "simmer.webhookPort" . | int }}
{{- $storePort := include "simmer.storePort" . }}
{{- $relays := .Values.webhook.hostNetwork | default false }}
{{- /* The webhook's relay connects from a node, and for anyone who reaches that. */}}
{{- $proxies := ternary list $network.apiServer $relays }}
{{- $pools := include "simmer.network.tenants" (list . "simmer.dev/environment") -}}
# What every component needs. Whatever no policy here allows is denied.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: simmer
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: simmer
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: simmer}
  policyTypes: [Ingress, Egress]
  ingress:
    # poolctl asks for /healthz, to learn soon of a lost node.
    - from: {{ include "simmer.network.component" (list . "poolctl") | fromJson | append ($network.scrapers | default list) | toJson }}
      ports: [{port: 8081}]
  egress:
    {{- include "simmer.network.commonEgress" . | nindent 4 }}
---
{{ include "simmer.network.policy" (list . "webhook") }}
  ingress:
    - ports: [{port: {{ $webhookPort }}}]
      {{- with $network.apiServer }}
      from: {{ toJson . }}
      {{- end }}
---
{{ include "simmer.network.policy" (list . "poolctl") }}
  ingress:
    - from: [{{ include "simmer.network.component" (list . "router") }}]
      ports: [{port: 9090}]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: simmer}}}]
      ports: [{port: 8081}]
    {{- if $relays }}
    # No selector matches a pod on its node's network.
    - ports: [{port: {{ add $webhookPort 3 }}}]
    {{- end }}
    # Each pool chooses its ports.
    - to: [{{ $pools }}]
      ports: [{protocol: TCP}]
---
{{ include "simmer.network.policy" (list . "router") }}
  ingress:
    - ports: [{port: 8080}, {port: 8444}]
      {{- with $network.callers }}
      from: {{ toJson . }}
      {{- end }}
    # Internal Routes, for any pod. The router checks which namespace is calling.
    - from: [{namespaceSelector: {}}]
      ports: [{port: 8082}]
    - from: [{{ include "simmer.network.component" (list . "triggers") }}]
      ports: [{port: 8443}]
    # The API server passes on the calls of "simmer function invoke".
    - ports: [{port: {{ include "simmer.invokePort" . }}}]
      {{- with $proxies }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    {{- include "simmer.network.to" (list . "poolctl" 9090) | nindent 4 }}
    - to: [{{ $pools }}]
      ports: [{protocol: TCP}]
---
{{ include "simmer.network.policy" (list . "store") }}
  ingress:
    - from:
        - {{ $pools }}
        - {{ include "simmer.network.tenants" (list . "simmer.dev/job") }}
        - {{ include "simmer.network.component" (list . "builder") }}
      ports: [{port: {{ $storePort }}}]
    # The API server passes uploads on.
    - ports: [{port: {{ $storePort }}}]
      {{- with $proxies }}
      from: {{ toJson . }}
      {{- end }}
---
{{ include "simmer.network.policy" (list . "builder") }}
  egress:
    {{- include "simmer.network.to" (list . "store" $storePort) | nindent 4 }}
---
{{ include "simmer.network.policy" (list . "triggers") }}
  egress:
    {{- include "simmer.network.to" (list . "router" 8443) | nindent 4 }}
{{- end }}
