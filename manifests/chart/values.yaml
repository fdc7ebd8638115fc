image:
  # Where `make images REGISTRY=...` pushed simmer-server and simmer-fetcher.
  registry: registry.example/simmer
  # An empty tag means the chart's appVersion. A digest (sha256:...) wins over the tag.
  server: {tag: "", digest: ""}
  fetcher: {tag: "", digest: ""}
  # Names of Secrets in Simmer's namespace. Pool pods pull the fetcher with their own imagePullSecrets.
  pullSecrets: []

# The only namespaces to serve. They must exist. Simmer then gets Roles in them, and can read no other tenant's objects.
# If there are none, it serves every namespace.
watchNamespaces: []

# Deny Simmer's pods, and tenants' pools and Jobs, every connection that they do not need. See docs/network-policies.md.
networkPolicy:
  enabled: false
  # Where to put the policies for pools and Jobs, besides watchNamespaces.
  tenantNamespaces: []
  # Lists of a NetworkPolicy's peers. An empty one means any address.
  apiServer: []
  dns: []
  callers: []
  # Who may read metrics. An empty list means nobody.
  scrapers: []
  # More egress rules: for Simmer's own pods, and for the Jobs that fetch and build.
  egress: []
  jobEgress: []

# One of debug, info, warn and error.
logLevel: info

tracing:
  # An OTLP collector, such as http://collector.monitoring:4318. Without one nothing is traced.
  endpoint: ""
  # A Secret whose key "headers" holds what the collector asks for, as NAME=VALUE,NAME=VALUE.
  headersSecretName: ""
  # Other standard variables, such as OTEL_TRACES_SAMPLER and OTEL_EXPORTER_OTLP_PROTOCOL.
  env: {}

# Objects for the Prometheus Operator, whose CRDs they need, and for Grafana. Their labels are how those select them.
monitoring:
  serviceMonitor: {enabled: false, labels: {}, interval: 30s}
  alerts: {enabled: false, labels: {}}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# For the pods of all components.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
readinessPeriodSeconds: 5

# The sidecar that the webhook adds to pool pods. An empty value means the built-in default.
# A pool overrides the first three with annotations.
fetcher:
  port: null
  cpu: ""
  memory: ""
  # The size limit of the volume that holds a function's code.
  volumeSize: ""

webhook:
  replicas: 2
  # Managed clusters let their control plane reach port 10250, the kubelet's, and few others.
  port: 10250
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 256Mi}
  certificate:
    # Who issues the certificate that API servers see: self-managed (Simmer), cert-manager, or secret (you).
    mode: self-managed
    # The TLS Secret that holds it. Mode secret needs one; for cert-manager, empty means simmer-webhook-serving.
    secretName: ""
    certManager:
      # An issuer of your own. Without a name, Simmer makes a self-signed one.
      issuerRef: {name: "", kind: Issuer, group: cert-manager.io}
      # How long a certificate to ask for: 1h or more. Empty means cert-manager's default.
      duration: ""
    # How long the certificates that Simmer makes, in every mode, are valid. Empty means the built-in default.
    lifetime: ""

poolctl:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # How long demand must stay low before what grew to meet it shrinks.
  shrinkDelay: 30s

router:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  service:
    type: ClusterIP
    nodePort: null
    annotations: {}
    # Local keeps callers' addresses on a NodePort or LoadBalancer.
    externalTrafficPolicy: ""
    loadBalancerClass: ""
    loadBalancerSourceRanges: []
  tls:
    # A TLS Secret in Simmer's namespace. With one, the Service has port 443 too, with HTTP/2.
    secretName: ""
    nodePort: null
    # Takes port 80 off the Service.
    only: false
  # Accept HTTP/2 without TLS.
  h2c: false
  # The addresses and CIDR ranges whose Forwarded and X-Forwarded-* headers are believed.
  trustedProxies: []
  ingress:
    enabled: false
    className: ""
    annotations: {}
    # Empty means every host.
    hosts: []
    tlsSecretName: ""
  # With a parent, such as {name: public, namespace: gateways}, the chart makes an HTTPRoute.
  gateway:
    parentRefs: []
    hostnames: []
  # Where requests that no route takes go, such as http://router.fission. By default they get a 404.
  fallbackURL: ""
  # How long a call may wait for an instance, and how many may wait.
  queueTimeout: 30s
  queueDepth: 1000
  maxHeaderBytes: 65536
  maxBodyBytes: 1073741824
  # How long a slow client may keep the router waiting.
  clientTimeout: 30s
  # A stopping router accepts calls for shutdownDelay, while the cluster takes it out of
  # the Service. Running calls then have shutdownTimeout to finish.
  shutdownDelay: 3s
  shutdownTimeout: 60s

async:
  # The NATS JetStream that keeps calls with Prefer: respond-async, such as nats://nats.nats:4222. Without one they get a 501.
  url: ""
  # A Secret with username and password, token, or creds; and optionally ca.crt, tls.crt and tls.key.
  secretName: ""
  # How many of the broker's servers hold each call.
  replicas: 1
  maxBodyBytes: 262144
  # How many calls one function may have waiting, and how many dead letters. A namespace may have five times as many.
  backlog: 1000
  maxAttempts: 10

builder:
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}

triggers:
  # One leads. With none, no Trigger fires.
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}

store:
  # More than one needs s3.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  # How much one namespace may hold.
  namespaceQuota: 10Gi
  # How long what nothing names is kept, and how long even if its namespace needs the room.
  retention: 720h
  gracePeriod: 1h
  volume:
    size: 20Gi
    # Empty means the cluster's default class.
    storageClassName: ""
    # The group that owns the volume, so that any user can write it. Null leaves that to the cluster.
    fsGroup: 65532
  s3:
    # A bucket to use in place of the volume, such as s3://simmer?region=eu-west-1.
    url: ""
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Workload identity needs none.
    secretName: ""
  serviceAccountAnnotations: {}

# The runner of KRM functions. See docs/krm.md.
krm:
  enabled: false
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 2Gi}
  # Where functions' pods run. An uninstall deletes it if the chart made it.
  podNamespace: simmer-krm
  createNamespace: true
  # What goes before an image's name that has no slash. Empty means kpt's catalog.
  defaultImagePrefix: ""
  # The only images to run, such as registry.example/team/*. With none, any image runs.
  allowedImages: []
  # The peers that its NetworkPolicy lets call the runner. With none, it is the pods of the namespace porch-system.
  callers: []
  # Images that always have pods, as IMAGE or IMAGE=PODS.
  warm: []
  # Names of Secrets in podNamespace, for private registries. Pods also pull simmer-server with them.
  pullSecrets: []
  podTTL: 30m
  # The most images that have pods at once. A new one takes the place of the one that has been idle for longest.
  maxImages: 64
  # The most pods of one image, and the calls that each runs at once.
  maxPods: 4
  concurrency: 8
  queueDepth: 1000
  queueTimeout: 60s
  timeout: 60s
  maxMessageBytes: 6291456
  # The text of a Pod and of a Service. Empty means the built-in one.
  template: ""
  serviceTemplate: ""
