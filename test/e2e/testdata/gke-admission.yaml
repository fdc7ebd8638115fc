# Refuses, of Simmer's objects, what GKE's own admission would.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: like-gke}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {app.kubernetes.io/name: simmer}}
    resourceRules:
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [rolebindings, clusterrolebindings], operations: [CREATE, UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}
  validations:
    - expression: "!object.?subjects.orValue([]).exists(s, s.name in ['system:authenticated', 'system:unauthenticated', 'system:anonymous'])"
      message: denied by rbac-binding-limitation
    - expression: "!object.?spec.?template.?spec.?affinity.?podAntiAffinity.hasValue()"
      message: denied by autogke-pod-limit-constraints
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: like-gke}
spec: {policyName: like-gke, validationActions: [Deny]}
