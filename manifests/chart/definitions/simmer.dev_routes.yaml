---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: routes.simmer.dev
spec:
  group: simmer.dev
  names:
    categories:
    - simmer
    kind: Route
    listKind: RouteList
    plural: routes
    singular: route
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.host
      name: Host
      type: string
    - jsonPath: .spec.path
      name: Path
      type: string
    - jsonPath: .spec.prefix
      name: Prefix
      type: string
    - jsonPath: .spec.function
      name: Function
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.internal
      name: Internal
      priority: 1
      type: boolean
    - jsonPath: .spec.methods
      name: Methods
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Route sends HTTP requests to a Function.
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
            description: |-
              spec says which requests go where. Set exactly one of path and prefix, and
              exactly one of function and targets.
            properties:
              async:
                description: |-
                  async lets anyone have a call stored with Prefer: respond-async. Without it, a
                  public route with no auth ignores that header. Other routes always obey it.
                type: boolean
              auth:
                description: |-
                  auth says how callers prove who they are, which is checked before a request can
                  claim a pod. Set exactly one of its fields.
                properties:
                  apiKey:
                    description: apiKey takes keys from a Secret.
                    properties:
                      header:
                        description: |-
                          header names the header that carries the key. By default the key is read from
                          X-API-Key, or as a bearer token from Authorization.
                        type: string
                      secretName:
                        description: |-
                          secretName names a Secret. Each of its values is a key, and the name of the
                          entry says whose.
                        minLength: 1
                        type: string
                    required:
                    - secretName
                    type: object
                  hmac:
                    description: hmac takes requests that are signed as GitHub or
                      Slack signs them.
                    properties:
                      format:
                        description: format is github (X-Hub-Signature-256) or slack
                          (X-Slack-Signature).
                        enum:
                        - github
                        - slack
                        type: string
                      secretName:
                        description: |-
                          secretName names a Secret. A signature made with any of its values passes, so
                          that one can be rotated.
                        minLength: 1
                        type: string
                    required:
                    - format
                    - secretName
                    type: object
                  jwt:
                    description: jwt takes bearer tokens from an OpenID Connect provider
                      or another issuer.
                    properties:
                      audience:
                        description: |-
                          audience is a value that the claim aud must have. In an access token of
                          Amazon Cognito that has no aud, client_id must have it.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      issuer:
                        description: |-
                          issuer is the value that the claim iss must have. Its keys are found by
                          OpenID Connect discovery, unless jwksURL or the Secret gives them.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      jwksURL:
                        description: jwksURL is the address of the issuer's keys.
                        maxLength: 2048
                        type: string
                      secretName:
                        description: |-
                          secretName names a Secret with the issuer's keys in jwks.json, or with the
                          issuer's certificate authority in ca.crt.
                        type: string
                    required:
                    - audience
                    - issuer
                    type: object
                type: object
              cors:
                description: cors has the router answer preflight requests and set
                  the CORS headers.
                properties:
                  allowCredentials:
                    description: |-
                      allowCredentials lets a page send cookies. It cannot be combined with the origin
                      *.
                    type: boolean
                  allowHeaders:
                    description: allowHeaders lists the headers that a page may send.
                      The default is any.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  allowOrigins:
                    description: |-
                      allowOrigins lists origins, such as https://shop.example or
                      https://*.shop.example, or is * for all.
                    items:
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  exposeHeaders:
                    description: exposeHeaders lists the response's headers that a
                      page may read.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  maxAge:
                    description: maxAge is how long a browser may remember the answer
                      to a preflight request.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                required:
                - allowOrigins
                type: object
              function:
                description: function names the Function to call, in this namespace.
                maxLength: 63
                type: string
              host:
                description: host limits the route to one host name, on any port.
                  The default is all hosts.
                maxLength: 253
                type: string
              internal:
                description: |-
                  internal serves the route on the Service simmer-router-internal, below
                  /NAMESPACE, and never on the public one. Without auth, only the pods of this
                  namespace may call it.
                type: boolean
              keepPrefix:
                description: keepPrefix lets the function see the whole path of a
                  prefix route.
                type: boolean
              methods:
                description: methods limits the route to these HTTP methods. The default
                  is all.
                items:
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              path:
                description: |-
                  path matches one path. A segment may hold parameters, written {name} or
                  {name:regexp}. The function sees the path "/".
                maxLength: 1024
                type: string
              prefix:
                description: |-
                  prefix matches a path and everything below it: /a matches /a and /a/b,
                  but not /ab. The function sees the rest of the path.
                maxLength: 1024
                type: string
              rateLimit:
                description: |-
                  rateLimit answers 429 to requests above a rate. Each replica of the router
                  counts alone.
                properties:
                  burst:
                    description: |-
                      burst is how many requests may come at once. The default is the value of
                      requests.
                    format: int32
                    minimum: 1
                    type: integer
                  by:
                    description: |-
                      by is route, the default, for one limit on all requests; or caller, for one
                      on each authenticated caller, or without auth on each client address.
                    enum:
                    - route
                    - caller
                    type: string
                  per:
                    description: per is the length of the period. The default is 1s.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                  requests:
                    description: requests is how many requests each period allows.
                    format: int32
                    minimum: 1
                    type: integer
                required:
                - requests
                type: object
              targets:
                description: |-
                  targets shares the requests between several Functions in this namespace. A
                  request goes to the first target whose headers it has, and else by weight.
                items:
                  description: RouteTarget is one of a route's Functions.
                  properties:
                    function:
                      description: function names the Function to call, in this namespace.
                      maxLength: 63
                      minLength: 1
                      type: string
                    headers:
                      additionalProperties:
                        type: string
                      description: |-
                        headers sends here every request that has all of these headers, with exactly
                        these values.
                      maxProperties: 16
                      type: object
                    weight:
                      description: |-
                        weight is the target's share of the requests that match no target's headers,
                        once divided by the sum of all weights.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                  required:
                  - function
                  type: object
                maxItems: 16
                type: array
            type: object
          status:
            description: status is what the routers made of the route.
            properties:
              conditions:
                description: conditions holds Ready, which is true once every router
                  serves the route.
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
              observedGeneration:
                description: observedGeneration is the generation that every router
                  has applied.
                format: int64
                type: integer
              tenure:
                description: |-
                  tenure says since when the route has held its public address. Of two namespaces
                  that ask for one address, the first keeps it.
                properties:
                  address:
                    description: address is the host and the path that the Route holds.
                      A prefix ends with *.
                    type: string
                  since:
                    description: since is when the routers first agreed to serve the
                      Route at that address.
                    format: date-time
                    type: string
                required:
                - address
                - since
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
