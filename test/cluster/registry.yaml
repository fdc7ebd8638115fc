# The kind driver's registry, at the first node's address.
apiVersion: v1
kind: Pod
metadata: {name: registry, namespace: kube-system}
spec:
  hostNetwork: true
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  containers:
    - name: registry
      image: registry:2
      volumeMounts: [{name: images, mountPath: /var/lib/registry}]
  volumes: [{name: images, hostPath: {path: /run/cluster/registry, type: DirectoryOrCreate}}]
