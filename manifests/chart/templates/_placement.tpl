{{/*
A component's topology spread constraints. Takes (list $ COMPONENT).

The scheduler scores only the nodes that have the key of every soft constraint, so on nodes with no zone a soft one for
zones cancels a soft one for nodes. Anti-affinity would not, but GKE Autopilot refuses it below half a CPU.
The skew lets any number of replicas fit on three nodes, however full the others are.
*/}}
{{- define "simmer.spread" -}}
{{- $all := (first .).Values }}
{{- $constraints := list (dict "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "maxSkew" 1) }}
{{- if ne $all.requireSpread false }}
{{- $skew := div (add (get $all (last .)).replicas 2) 3 | max 1 }}
{{- $constraints = list
  (dict "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "DoNotSchedule" "maxSkew" $skew)
  (dict "topologyKey" "topology.kubernetes.io/zone" "whenUnsatisfiable" "ScheduleAnyway" "maxSkew" 1)
}}
{{- end }}
{{- /* Neither the pods that a rollout is replacing count, nor the nodes that are lost, cordoned or kept for others. */}}
{{- $selector := dict "matchLabels" (include "simmer.labels" (last .) | fromYaml) }}
{{- range $constraints }}
{{- $_ := merge . (dict "labelSelector" $selector "matchLabelKeys" (list "pod-template-hash") "nodeTaintsPolicy" "Honor") }}
{{- end }}
{{- toYaml $constraints }}
{{- end }}

{{/*
The user's tolerations, and shorter ones than Kubernetes' 300 s for a node's loss where those do not cover it. Takes $.

A node is unreachable only after most of a minute's silence, but says at once that it is not ready, often briefly.
Either way its pods have left their Services by then, and Kubernetes evicts nothing while no node is Ready.
*/}}
{{- define "simmer.tolerations" -}}
{{- $tolerations := .Values.tolerations | default list }}
{{- range $taint, $seconds := dict "node.kubernetes.io/unreachable" 5 "node.kubernetes.io/not-ready" 60 }}
{{- $covered := false }}
{{- range $.Values.tolerations }}
{{- if and (eq (.key | default $taint) $taint) (eq (.effect | default "NoExecute") "NoExecute") }}
{{- $covered = true }}
{{- end }}
{{- end }}
{{- if not $covered }}
{{- $tolerations = append $tolerations (dict "key" $taint "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" $seconds) }}
{{- end }}
{{- end }}
{{- toYaml $tolerations }}
{{- end }}
