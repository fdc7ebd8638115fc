---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: triggers.simmer.dev
spec:
  group: simmer.dev
  names:
    categories:
    - simmer
    kind: Trigger
    listKind: TriggerList
    plural: triggers
    singular: trigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.function
      name: Function
      type: string
    - jsonPath: .status.source
      name: Source
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastDelivery.time
      name: Last Delivery
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.keptMessages
      name: Kept
      priority: 1
      type: integer
    - jsonPath: .status.lastError.message
      name: Last Error
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Trigger calls a Function on events.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says which events go where. Set exactly one of schedule,
              watch and nats.
            properties:
              function:
                description: function names the Function to call, in this namespace.
                maxLength: 63
                minLength: 1
                type: string
              method:
                description: method is the HTTP method of each call. The default is
                  POST.
                maxLength: 32
                type: string
              nats:
                description: nats calls the function with each message of a JetStream
                  stream.
                properties:
                  consumer:
                    description: consumer names the durable consumer. The default
                      is simmer_NAMESPACE_NAME.
                    maxLength: 255
                    type: string
                  contentType:
                    description: |-
                      contentType is given to messages that have none. The default is application/json
                      for a message that is JSON, and else application/octet-stream.
                    maxLength: 256
                    type: string
                  deadLetterSubject:
                    description: |-
                      deadLetterSubject gets each message that could not be delivered. Unless a stream
                      stores it there, the message stays in its own stream.
                    maxLength: 1024
                    type: string
                  parallelism:
                    description: |-
                      parallelism is how many messages are delivered at once. The default is 8, and
                      1 keeps their order.
                    format: int32
                    maximum: 256
                    minimum: 1
                    type: integer
                  responseSubject:
                    description: responseSubject gets the body of the answer to each
                      successful call.
                    maxLength: 1024
                    type: string
                  secretName:
                    description: |-
                      secretName names a Secret with the keys username and password, token, or
                      creds; and optionally ca.crt, tls.crt and tls.key.
                    maxLength: 253
                    type: string
                  stream:
                    description: stream names the stream. The default is the one that
                      holds the subject.
                    maxLength: 255
                    type: string
                  subject:
                    description: subject picks the stream's messages, and may hold
                      wildcards. The default is all.
                    maxLength: 1024
                    type: string
                  url:
                    description: |-
                      url is the server's address, such as nats://nats:4222, or tls:// to
                      insist on TLS. Several are separated by commas. Each must be a Service of this
                      namespace or a public address, unless a Policy's connections.hosts lists it.
                    maxLength: 2048
                    minLength: 1
                    type: string
                required:
                - url
                type: object
              path:
                description: path is the path, with any query, that the function sees.
                  The default is "/".
                maxLength: 1024
                type: string
              retry:
                description: |-
                  retry says how a failed call is repeated. One that the function answers with
                  a 3xx or 4xx status is not, unless that is 408, 425 or 429. An answer's
                  Retry-After makes the wait longer, up to 1h.
                properties:
                  backoff:
                    description: |-
                      backoff is the wait before the first retry, from 10ms to 1h. It doubles each
                      time. The default is 1s.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                  maxAttempts:
                    description: |-
                      maxAttempts is how many calls an event gets, the first included. The default is
                      10.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  maxBackoff:
                    description: maxBackoff is the longest wait between two calls,
                      up to 1h. The default is 1m.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                type: object
              schedule:
                description: schedule calls the function at set times.
                properties:
                  body:
                    description: body is the body of each call.
                    maxLength: 65536
                    type: string
                  contentType:
                    description: |-
                      contentType is the body's media type. The default is application/json for a
                      body that is JSON, and else text/plain.
                    maxLength: 256
                    type: string
                  cron:
                    description: |-
                      cron has five fields, or six with seconds first, or is a descriptor such as
                      @daily or @every 90s.
                    maxLength: 256
                    minLength: 1
                    type: string
                  missed:
                    description: |-
                      missed says what becomes of the ticks that passed while none could fire:
                      latest, the default, fires the last of them; skip fires none.
                    enum:
                    - latest
                    - skip
                    type: string
                  overlap:
                    description: |-
                      overlap says what a tick does while an earlier call is running: skip, the
                      default; allow, to run beside it; or queue, to run after it.
                    enum:
                    - skip
                    - allow
                    - queue
                    type: string
                  timeZone:
                    description: timeZone is a name such as Europe/Paris. The default
                      is UTC.
                    maxLength: 64
                    type: string
                required:
                - cron
                type: object
              suspend:
                description: suspend stops deliveries until it is unset.
                type: boolean
              watch:
                description: watch calls the function when Kubernetes objects change.
                properties:
                  allNamespaces:
                    description: allNamespaces watches every namespace, if the ServiceAccount
                      may.
                    type: boolean
                  apiVersion:
                    description: |-
                      apiVersion is the group and version of the objects to watch, such as v1 or
                      apps/v1.
                    maxLength: 320
                    minLength: 1
                    type: string
                  events:
                    description: events lists the changes to deliver. The default
                      is all three.
                    items:
                      description: WatchEvent is a kind of change to an object.
                      enum:
                      - added
                      - modified
                      - deleted
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  fieldSelector:
                    description: |-
                      fieldSelector picks objects by their fields, written as for kubectl
                      --field-selector.
                    maxLength: 4096
                    type: string
                  kind:
                    description: kind is the kind of the objects to watch, such as
                      Service.
                    maxLength: 63
                    minLength: 1
                    type: string
                  labelSelector:
                    description: labelSelector picks objects by their labels, written
                      as for kubectl --selector.
                    maxLength: 4096
                    type: string
                  namespace:
                    description: namespace is where to watch. The default is the trigger's
                      own.
                    maxLength: 63
                    type: string
                  serviceAccountName:
                    description: |-
                      serviceAccountName names the ServiceAccount, in the trigger's namespace, whose
                      rights the watch has. The default is "default". Whoever writes the trigger must
                      be allowed to impersonate it, or to create tokens for it.
                    maxLength: 253
                    type: string
                required:
                - apiVersion
                - kind
                type: object
            required:
            - function
            type: object
          status:
            description: status is how deliveries have gone.
            properties:
              conditions:
                description: |-
                  conditions holds Ready, which is true while events are being taken. It does
                  not say that the function accepts them.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              keptMessages:
                description: |-
                  keptMessages is how many messages were given up and are left in their work-queue
                  or interest stream, since no stream has a dead letter for them. Any change to the
                  spec has them tried again.
                format: int32
                type: integer
              lastDelivery:
                description: lastDelivery is the last event that the function accepted.
                properties:
                  eventID:
                    description: eventID is the event's ID, which the function got
                      in the header Ce-Id.
                    type: string
                  message:
                    description: message explains the reason.
                    type: string
                  reason:
                    description: reason is a code for what went wrong. It is empty
                      if nothing did.
                    type: string
                  statusCode:
                    description: statusCode is the HTTP status of the answer, if there
                      was one.
                    format: int32
                    type: integer
                  time:
                    description: time is when the call ended.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              lastError:
                description: lastError is the last attempt that failed, or the last
                  event that was lost.
                properties:
                  eventID:
                    description: eventID is the event's ID, which the function got
                      in the header Ce-Id.
                    type: string
                  message:
                    description: message explains the reason.
                    type: string
                  reason:
                    description: reason is a code for what went wrong. It is empty
                      if nothing did.
                    type: string
                  statusCode:
                    description: statusCode is the HTTP status of the answer, if there
                      was one.
                    format: int32
                    type: integer
                  time:
                    description: time is when the call ended.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              lastFire:
                description: |-
                  lastFire is the outcome of the last request by the annotation simmer.dev/fire,
                  whose value is its eventID.
                properties:
                  eventID:
                    description: eventID is the event's ID, which the function got
                      in the header Ce-Id.
                    type: string
                  message:
                    description: message explains the reason.
                    type: string
                  reason:
                    description: reason is a code for what went wrong. It is empty
                      if nothing did.
                    type: string
                  statusCode:
                    description: statusCode is the HTTP status of the answer, if there
                      was one.
                    format: int32
                    type: integer
                  time:
                    description: time is when the call ended.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              lastScheduleTime:
                description: lastScheduleTime is the last tick of a schedule that
                  was dealt with.
                format: date-time
                type: string
              nextScheduleTime:
                description: nextScheduleTime is a schedule's next tick.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              source:
                description: source says in a few words where the events come from.
                type: string
              watch:
                description: watch is where a watch would resume.
                properties:
                  resourceVersion:
                    description: resourceVersion is that of the last change that was
                      dealt with.
                    type: string
                  scope:
                    description: scope identifies the kind, namespace and selectors
                      that were watched.
                    type: string
                  time:
                    description: time is no later than the next change.
                    format: date-time
                    type: string
                required:
                - resourceVersion
                - scope
                - time
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
