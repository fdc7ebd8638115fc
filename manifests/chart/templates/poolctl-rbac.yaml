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
# Grow the pools that ask for it.
- apiGroups: [apps]
  resources: [deployments/scale]
  verbs: [get, update]
# Know whether an autoscaler already scales a pool.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
# Close `exec` pools, and those that speak Fission's protocol, to all but routers and poolctl.
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, watch, create, update, delete]
# Keep each Function's revisions.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
# Read inline code that is not in memory, and confirm that a Function is gone before deleting its Route.
- apiGroups: [simmer.dev]
  resources: [functions]
  verbs: [get]
# Run Functions, and check all three kinds against Policies.
- apiGroups: [simmer.dev]
  resources: [functions, routes, triggers]
  verbs: [list, watch]
# Report the status of Functions and Routes.
- apiGroups: [simmer.dev]
  resources: [functions/status, routes/status]
  verbs: [patch]
# Delete the Route that was made with a Function, once that Function is gone.
- apiGroups: [simmer.dev]
  resources: [routes]
  verbs: [patch, delete]
# Delete Invocations when they expire.
- apiGroups: [simmer.dev]
  resources: [invocations]
  verbs: [list, watch, delete]
# Follow, each by its name, the objects that Simmer's resources refer to. RBAC cannot express a narrower right.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
# Say that an instance was evicted for a full volume.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# Record Events.
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- define "simmer.poolctl.cluster" }}
# Spread instances, and keep claims off nodes that are lost or being drained.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# Read the Lease of a node whose pods do not answer.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get]
# Check which pod a fetcher is in.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}

{{- define "simmer.poolctl.own" }}
# Know which routers are running, and delete Simmer's replicas from a lost node.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
# Create its Lease. RBAC cannot limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# Elect a leader.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [simmer-poolctl]
  verbs: [get, update]
# Create the ConfigMap `simmer-pool-growth`. RBAC cannot limit a create to one name.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
# Remember the size that a pool had before it grew.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [simmer-pool-growth]
  verbs: [get, update]
# Read its own certificate.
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
