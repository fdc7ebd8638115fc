{{/*
A component's Deployment, Service and PodDisruptionBudget. Takes a dict:

  root                 the chart's context
  name                 the subcommand of simmer-server, and its key in the values
  portName, port       what it serves, which it is told by --port
  servicePort          where its Service offers that; with no such port it has no Service
  extraPorts           optional dicts of name and port; with servicePort, and perhaps nodePort, on its Service too
  adminPort            optional, in place of 8081
  hostNetwork          whether its ports are its node's
  readiness            an optional httpGet for its readiness probe
  flags                its own flags; those with empty values are left out
  podLabels            optional labels of its pods, by which nothing selects them
  gracePeriodSeconds   optional
  scratch              the size of an optional /tmp
  env, envSecret       optional variables, and a Secret that holds more
  extraEnv             optional, as a container's env
  volumes, volumeMounts  optional, as a pod's and a container's
  claim, fsGroup       an optional PersistentVolumeClaim for /var/lib/simmer, and the group that owns it
*/}}
{{- define "simmer.component" -}}
{{- $all := .root.Values }}
{{- $own := get $all .name }}
{{- $service := $own.service | default dict }}
{{- $ports := .extraPorts | default list }}
{{- if .port }}
{{- $ports = prepend $ports (dict "name" .portName "port" .port "servicePort" .servicePort "nodePort" $service.nodePort) }}
{{- end }}
{{- $adminPort := .adminPort | default 8081 }}
{{- $taken := dict (toString $adminPort) "admin" }}
{{- $offered := list }}
{{- range $port := $ports }}
{{- with get $taken (toString .port) }}
{{- fail (printf "%s: the port %v cannot serve both %s and %s; choose another" $.name $port.port . $port.name) }}
{{- end }}
{{- $_ := set $taken (toString .port) .name }}
{{- if .servicePort }}
{{- $offered = append $offered . }}
{{- end }}
{{- end }}
{{- $volumes := .volumes | default list }}
{{- $mounts := .volumeMounts | default list }}
{{- with .scratch }}
{{- $volumes = append $volumes (dict "name" "scratch" "emptyDir" (dict "sizeLimit" .)) }}
{{- $mounts = append $mounts (dict "name" "scratch" "mountPath" "/tmp") }}
{{- end }}
{{- with .claim }}
{{- $volumes = append $volumes (dict "name" "data" "persistentVolumeClaim" (dict "claimName" .)) }}
{{- $mounts = append $mounts (dict "name" "data" "mountPath" "/var/lib/simmer") }}
{{- end }}
{{- $labels := include "simmer.labels" .name }}
{{- $metadata := include "simmer.metadata" (list .root .name) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    {{- if .claim }}
    type: Recreate
    {{- else if .hostNetwork }}
    {{- /* A new pod may need the node whose ports an old one holds. */}}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
    {{- end }}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (fromYaml $labels) (.podLabels | default dict) ($all.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $all.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: simmer-{{ .name }}
      enableServiceLinks: false
      {{- if .hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      terminationGracePeriodSeconds: {{ .gracePeriodSeconds | default 30 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .fsGroup }}
        fsGroup: {{ int64 . }}
        {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $all.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "priorityClassName" }}
      {{- with get $all $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      tolerations:
        {{- include "simmer.tolerations" .root | nindent 8 }}
      topologySpreadConstraints:
        {{- include "simmer.spread" (list .root .name) | nindent 8 }}
      containers:
        - name: {{ .name }}
          image: {{ include "simmer.image" (list .root "server") | quote }}
          args:
            - {{ .name }}
            - --namespace=$(POD_NAMESPACE)
            {{- with .port }}
            - --port={{ . }}
            {{- end }}
            - --admin-port={{ $adminPort }}
            - --log-level={{ $all.logLevel }}
            {{- with $all.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- range $flag, $value := .flags }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- if $all.tracing.endpoint }}
            {{- include "simmer.tracing" .root | nindent 12 }}
            {{- end }}
            {{- range $name, $value := .env }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- with .extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .envSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- range $ports }}
            - {name: {{ .name }}, containerPort: {{ .port }}}
            {{- end }}
            - {name: admin, containerPort: {{ $adminPort }}}
          readinessProbe:
            httpGet: {{ .readiness | default "{path: /readyz, port: admin}" }}
            periodSeconds: {{ $all.readinessPeriodSeconds }}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- if $offered }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  {{- range $field := list "externalTrafficPolicy" "loadBalancerClass" "loadBalancerSourceRanges" }}
  {{- with get $service $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  selector:
    {{- $labels | nindent 4 }}
  ports:
    {{- range $offered }}
    - name: {{ .name }}
      port: {{ .servicePort }}
      targetPort: {{ .name }}
      {{- with .nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- $metadata | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
{{- end }}
