apiVersion: v1
kind: Pod
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  # A pod that was placed on a lost node would otherwise keep its calls waiting for five minutes.
  tolerations:
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
  securityContext:
    # KRM functions are written to run as nobody, whichever user their image names.
    runAsNonRoot: true
    runAsUser: 65534
    runAsGroup: 65534
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: copy-wrapper-server
      image: replaced-by-the-wrapper-image
      command: [cp, -a, /wrapper-server/., /wrapper-server-tools]
      resources: &resources
        requests: {cpu: 50m, memory: 32Mi}
        limits: {memory: 1Gi}
      securityContext: &restricted
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: wrapper-server-tools, mountPath: /wrapper-server-tools}
  containers:
    - name: function
      image: replaced-by-the-function-image
      command: [/wrapper-server-tools/wrapper-server]
      resources: *resources
      securityContext: *restricted
      volumeMounts:
        - {name: wrapper-server-tools, mountPath: /wrapper-server-tools, readOnly: true}
  volumes:
    - {name: wrapper-server-tools, emptyDir: {}}
