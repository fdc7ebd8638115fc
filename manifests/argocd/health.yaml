# Health checks for Simmer's resources, as a patch for Argo CD's settings:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file manifests/argocd/health.yaml
data:
  resource.customizations.health.simmer.dev_Function: &check |
    -- These pass with no change to the resource. A missing reference is among them, since a
    -- sync creates objects in any order, and must not fail for the one that came first.
    local passing = {
      Loading = true, Updating = true, AwaitingUpload = true, Fetching = true, Building = true,
      PoolNotReady = true, NodeLost = true, EnvironmentNotFound = true, FunctionNotFound = true,
      SecretNotFound = true, ConfigMapNotFound = true,
      ServiceAccountNotFound = true, KindNotFound = true, StreamNotFound = true,
    }

    local status = obj.status or {}
    local ready
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        ready = condition
      end
    end
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Simmer has not yet seen this generation"}
    end
    if obj.spec ~= nil and obj.spec.suspend then
      return {status = "Suspended", message = ready.message}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    return {status = passing[ready.reason] and "Progressing" or "Degraded", message = ready.reason .. ": " .. ready.message}
  resource.customizations.health.simmer.dev_Route: *check
  resource.customizations.health.simmer.dev_Trigger: *check
  resource.customizations.health.simmer.dev_Policy: *check
