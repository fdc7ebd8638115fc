---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: invocations.simmer.dev
spec:
  group: simmer.dev
  names:
    kind: Invocation
    listKind: InvocationList
    plural: invocations
    singular: invocation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.function
      name: Function
      type: string
    - jsonPath: .spec.route
      name: Route
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Invocation is a short-lived pass to call a Function through the API server, so the
          right to create one is the right to make that call. "simmer function invoke" creates
          it, named by the SHA-256 of a random key, and shows the key to a router. It is valid
          for two minutes, and Simmer then deletes it.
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
            description: spec says what may be called. It cannot be changed.
            properties:
              function:
                description: function names the Function to call, in this namespace.
                maxLength: 63
                minLength: 1
                type: string
              route:
                description: |-
                  route names a public Route of that function. The call must then match it, and
                  pass its guards. With no route, the call goes straight to the function.
                maxLength: 253
                type: string
            required:
            - function
            type: object
            x-kubernetes-validations:
            - message: an Invocation cannot be changed; create another
              rule: self == oldSelf
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be the SHA-256 of the key, in lower-case hexadecimal
          rule: self.metadata.name.matches('^[0-9a-f]{64}$')
    served: true
    storage: true
    subresources: {}
