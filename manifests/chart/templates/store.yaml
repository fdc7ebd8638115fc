{{- $store := .Values.store }}
{{- $flags := dict
  "bucket" ($store.s3.url | default "file:///var/lib/simmer/store")
  "namespace-quota" $store.namespaceQuota
  "retention" $store.retention
  "grace-period" $store.gracePeriod
}}
{{- $component := dict "root" . "name" "store" "portName" "https" "port" (include "simmer.storePort" .) "servicePort" 8443 "flags" $flags }}
{{- if $store.s3.url }}
{{- /* The node's role is not the store's to use. */}}
{{- $_ := set $component "env" (dict "AWS_EC2_METADATA_DISABLED" "true") }}
{{- $_ := set $component "envSecret" $store.s3.secretName }}
{{- else }}
{{- if gt (int $store.replicas) 1 }}
{{- fail "store.replicas: only one replica can use a volume; set store.s3.url to run more" }}
{{- end }}
{{- $_ := set $component "claim" "simmer-store" }}
{{- /* OpenShift assigns a group, and refuses a pod that chooses one. */}}
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- $_ := set $component "fsGroup" $store.volume.fsGroup }}
{{- end -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "simmer.metadata" (list . "store") | nindent 2 }}
  annotations:
    # Functions outlive an uninstall, and this may hold the only copy of their code.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $store.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $store.volume.size }}}
---
{{- end }}
{{ include "simmer.component" $component }}
