{{- define "simmer.poolctl.tenants" }}
# Claim pods, relabel them, and delete them when they are done.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
# Keep the last output of a pod that fails.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# Know each pool.
- apiGroups: [apps]
  resources: [deployments, replicasets]
  verbs: [list, watch]
# Grow the pools that ask for it, unless an autoscaler manages them.
- apiGroups: [apps]
  resources: [deployments/scale]
  verbs: [get, update]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
# Close exec pools, and those that speak Fission's protocol, to all but routers and poolctl.
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, watch, create, update, delete]
# Keep each Function's history.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
# Read inline code that is not in memory, and see that a Function has gone.
- apiGroups: [simmer.dev]
  resources: [functions]
  verbs: [get]
# Triggers only to list, in a Policy's status, those that break it.
- apiGroups: [simmer.dev]
  resources: [functions, routes, triggers]
  verbs: [list, watch]
- apiGroups: [simmer.dev]
  resources: [functions/status, routes/status]
  verbs: [patch]
# Delete the Route that was made with a Function, once a read shows that Function gone.
- apiGroups: [simmer.dev]
  resources: [routes]
  verbs: [patch, delete]
# Delete them when they expire.
- apiGroups: [simmer.dev]
  resources: [invocations]
  verbs: [list, watch, delete]
# Follow, each by its name, the objects that Functions are configured from.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- define "simmer.poolctl.cluster" }}
# Know the nodes under pool pods.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# Check which pod a fetcher is in.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}

{{- define "simmer.poolctl.own" }}
# Know which routers are running.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# RBAC cannot limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [simmer-poolctl]
  verbs: [get, update]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [simmer-pool-growth]
  verbs: [get, update]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [simmer-poolctl-tls]
  verbs: [get, list, watch]
{{- end -}}

{{ include "simmer.rbac" (dict "root" . "name" "poolctl"
  "tenants" (include "simmer.poolctl.tenants" .)
  "cluster" (include "simmer.poolctl.cluster" .)
  "own" (include "simmer.poolctl.own" .)
) }}
