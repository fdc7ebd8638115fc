# The broker that keeps the dev cluster's async calls, for as long as its pod lives.
apiVersion: v1
kind: Namespace
metadata:
  name: broker
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Secret
metadata: {name: broker, namespace: simmer-system}
stringData: {username: simmer, password: development}
---
apiVersion: v1
kind: Service
metadata: {name: nats, namespace: broker}
spec:
  selector: {app: nats}
  ports: [{port: 4222}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nats, namespace: broker}
spec:
  selector:
    matchLabels: {app: nats}
  template:
    metadata:
      labels: {app: nats}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          image: localhost/nats:dev
          command: [nats-server, --jetstream, --store_dir=/data, --user=simmer, --pass=development]
          # Without a share of the CPU it stalls for seconds beside the tests, and a delivery that comes that late is lost.
          resources:
            requests: {cpu: 100m}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
