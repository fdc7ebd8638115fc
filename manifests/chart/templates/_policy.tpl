{{/* The validating webhooks that check Policies, and that hold other objects to them. */}}
{{- define "simmer.policyWebhooks" -}}
- name: policies.simmer.dev
  {{- include "simmer.webhook" (list . "/validate-policy") | nindent 2 }}
  rules:
    - {apiGroups: [simmer.dev], apiVersions: [v1alpha1], resources: [policies], operations: [CREATE, UPDATE], scope: Cluster}
  {{- include "simmer.changesTheSpec" . | nindent 2 }}
- name: resources.policy.simmer.dev
  {{- include "simmer.webhook" (list . "/enforce-policies") | nindent 2 }}
  rules:
    - {apiGroups: [simmer.dev], apiVersions: [v1alpha1], resources: [functions, routes, triggers], operations: [CREATE, UPDATE], scope: Namespaced}
  {{- include "simmer.changesTheSpec" . | nindent 2 }}
- name: pods.policy.simmer.dev
  {{- include "simmer.webhook" (list . "/enforce-policies") | nindent 2 }}
  {{- include "simmer.poolPods" . | nindent 2 }}
- name: deployments.policy.simmer.dev
  {{- include "simmer.webhook" (list . "/enforce-policies") | nindent 2 }}
  {{- with include "simmer.poolsServed" . | trim }}
  {{- nindent 2 . }}
  {{- end }}
  rules:
    - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE], scope: Namespaced}
  matchConditions:
    - name: is-a-pool
      expression: "'simmer.dev/environment' in object.?spec.?template.?metadata.?labels.orValue({})"
    - name: changes-the-template
      expression: request.operation == 'CREATE' || object.?spec.?template != oldObject.?spec.?template
{{- end }}
