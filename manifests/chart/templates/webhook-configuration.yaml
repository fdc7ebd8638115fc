{{- /*
What every webhook has in common. Takes (list $ PATH), where an empty PATH means one that issues tickets.

There is no caBundle, and no path for tickets: the webhook keeps those current itself, so this renders the same every time.
That path holds a key. An API server shows its client the URL of a webhook that fails closed, so those fail open.
The others fail closed, and refuse a request without a ticket. So each matches as little as it can, and no more than
one for tickets does. None sees a delete or a subresource.
Only mutation keeps to watchNamespaces: what went unchecked elsewhere would run once its namespace joined them.
*/}}
{{- define "simmer.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ empty (last .) | ternary "Ignore" "Fail" }}
timeoutSeconds: 10
clientConfig:
  service:
    name: simmer-webhook
    namespace: {{ (first .).Release.Namespace | quote }}
    {{- with last . }}
    path: {{ . }}
    {{- end }}
    port: 443
{{- end }}

{{- /*
AKS would otherwise rewrite each namespaceSelector, to keep webhooks out of its own namespaces, and the next server-side
apply would conflict with it. These webhooks match only pools and Simmer's resources.
*/}}
{{- define "simmer.webhookMetadata" -}}
name: simmer
labels:
  {{- include "simmer.labels" "webhook" | nindent 2 }}
annotations:
  admissions.enforcer/disabled: "true"
{{- end }}

{{- define "simmer.poolPods" -}}
rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
objectSelector:
  matchExpressions:
    - {key: simmer.dev/environment, operator: Exists}
{{- include "simmer.poolsServed" . }}
{{- end }}

{{- define "simmer.poolDeployments" -}}
rules:
  - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE], scope: Namespaced}
matchConditions:
  # An objectSelector cannot see the template.
  - name: is-or-was-a-pool
    expression: >-
      'simmer.dev/environment' in object.?metadata.?labels.orValue({}) ||
      'simmer.dev/environment' in object.?spec.?template.?metadata.?labels.orValue({}) ||
      'simmer.dev/carried' in object.?spec.?template.?metadata.?annotations.orValue({})
  # The garbage collector edits finalizers and owners, and must not wait for the webhook.
  - name: changes-the-pool
    expression: >-
      request.operation == 'CREATE' ||
      object.?spec.?template != oldObject.?spec.?template ||
      (!has(object.metadata.deletionTimestamp) && (
      object.?metadata.?labels != oldObject.?metadata.?labels ||
      object.?metadata.?annotations != oldObject.?metadata.?annotations))
{{- include "simmer.poolsServed" . }}
{{- end }}

{{- /* Pools outside watchNamespaces do not wait for the webhook. If their namespace joins, poolctl judges their pods. */}}
{{- define "simmer.poolsServed" }}
{{- with .Values.watchNamespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- end }}
{{- end }}

{{- define "simmer.changesTheSpec" -}}
matchConditions:
  # The garbage collector edits finalizers and owners, and must not wait for the webhook.
  - name: changes-the-spec
    expression: request.operation == 'CREATE' || object.?spec != oldObject.?spec
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "simmer.webhookMetadata" . | nindent 2 }}
webhooks:
  # They are called in this order.
  - name: pods.tickets.simmer.dev
    {{- include "simmer.webhook" (list . "") | nindent 4 }}
    {{- include "simmer.poolPods" . | nindent 4 }}
  - name: deployments.tickets.simmer.dev
    {{- include "simmer.webhook" (list . "") | nindent 4 }}
    {{- include "simmer.poolDeployments" . | nindent 4 }}
  - name: resources.tickets.simmer.dev
    {{- include "simmer.webhook" (list . "") | nindent 4 }}
    rules:
      - {apiGroups: [simmer.dev], apiVersions: [v1alpha1], resources: [functions, routes, triggers, policies], operations: [CREATE, UPDATE], scope: "*"}
    {{- include "simmer.changesTheSpec" . | nindent 4 }}
  - name: pods.simmer.dev
    {{- include "simmer.webhook" (list . "/mutate-pod") | nindent 4 }}
    reinvocationPolicy: IfNeeded
    {{- include "simmer.poolPods" . | nindent 4 }}
  - name: deployments.simmer.dev
    {{- include "simmer.webhook" (list . "/mutate-deployment") | nindent 4 }}
    reinvocationPolicy: IfNeeded
    {{- include "simmer.poolDeployments" . | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "simmer.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range list "function" "route" "trigger" }}
  - name: {{ . }}s.simmer.dev
    {{- include "simmer.webhook" (list $ (print "/validate-" .)) | nindent 4 }}
    rules:
      - {apiGroups: [simmer.dev], apiVersions: [v1alpha1], resources: [{{ . }}s], operations: [CREATE, UPDATE], scope: Namespaced}
    {{- include "simmer.changesTheSpec" . | nindent 4 }}
  {{- end }}
  {{- include "simmer.policyWebhooks" . | nindent 2 }}
