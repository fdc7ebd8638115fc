# Kubernetes adds these to its own view, edit and admin roles. Status is Simmer's to write, and a Policy the administrator's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: simmer-view
  labels:
    app.kubernetes.io/name: simmer
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  # Read Simmer's resources.
  - apiGroups: [simmer.dev]
    resources: [functions, routes, triggers]
    verbs: [get, list, watch]
  # Read those subresources on their own.
  - apiGroups: [simmer.dev]
    resources: [functions/scale, functions/status, routes/status, triggers/status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: simmer-edit
  labels:
    app.kubernetes.io/name: simmer
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # Write Simmer's resources, but not their status.
  - apiGroups: [simmer.dev]
    resources: [functions, routes, triggers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # Run `kubectl scale` on a Function.
  - apiGroups: [simmer.dev]
    resources: [functions/scale]
    verbs: [get, update, patch]
  # Call functions through the API server.
  - apiGroups: [simmer.dev]
    resources: [invocations]
    verbs: [get, list, watch, create, delete]
  # Pass the API server's proxy as one of the namespace's ServiceAccounts, to upload and to invoke. `edit` may act as any of them.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [simmer-cli]
    verbs: [impersonate]
---
# For those who may call a namespace's functions, past their guards, but not read or change them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: simmer-invoker
  labels:
    app.kubernetes.io/name: simmer
rules:
  # Let the CLI find a function's Route.
  - apiGroups: [simmer.dev]
    resources: [routes]
    verbs: [list]
  # Call functions through the API server, with no right to read or change them.
  - apiGroups: [simmer.dev]
    resources: [invocations]
    verbs: [create]
