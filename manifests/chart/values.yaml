# docs/reference/chart-values.md is generated from this file, so every value needs a comment above it.

image:
  # The registry to which `make images REGISTRY=...` pushed simmer-server and simmer-fetcher. The default is a placeholder.
  registry: registry.example/simmer
  server:
    # The tag of simmer-server. An empty tag means the chart's appVersion.
    tag: ""
    # The digest of simmer-server, as `sha256:...`. A digest overrides the tag.
    digest: ""
  fetcher:
    # The tag of simmer-fetcher. An empty tag means the chart's appVersion.
    tag: ""
    # The digest of simmer-fetcher, as `sha256:...`. A digest overrides the tag.
    digest: ""
  # The names of pull Secrets in Simmer's namespace, for Simmer's own pods. A pool's pods pull the fetcher
  # with their own `imagePullSecrets`, so list a Secret there too if the registry is private.
  pullSecrets: []

# The only namespaces that Simmer serves. They must exist. Simmer then gets Roles in them in place of ClusterRoles, and
# can read no other tenant's objects. With an empty list, Simmer serves every namespace.
# See docs/reference/installation.md#serving-named-namespaces.
watchNamespaces: []

# These values say who may pass the API server's proxy to upload code and to run `simmer function invoke`. Each upload or call
# also takes rights in its own namespace. See docs/reference/installation.md#who-may-upload-and-invoke.
proxyAccess:
  # Whether ServiceAccounts may, and so everyone with the role `edit` in a namespace, since the CLI then acts as one.
  serviceAccounts: true
  # More groups, such as those that have only the role `simmer-invoker`.
  groups: []
  # More users.
  users: []

# These values deny Simmer's pods, and tenants' pools and Jobs, every connection that they do not need.
# A peer is written as in a NetworkPolicy. See docs/reference/network-policies.md#default-deny.
networkPolicy:
  # Whether to install the default-deny NetworkPolicies.
  enabled: false
  # The namespaces, besides `watchNamespaces`, that get the policies `simmer-pools` and `simmer-jobs`. They must exist.
  tenantNamespaces: []
  # The peers that are the API server. If the control plane reaches pods through agents, such as Konnectivity's,
  # list those too. An empty list means any address.
  apiServer: []
  # The ports on which Simmer's pods may reach the API server. Most network plugins see the port that
  # `kubectl get endpointslice kubernetes --namespace default` shows, and some see its Service's.
  apiServerPorts: [443, 6443]
  # The peers that serve DNS. An empty list means any address.
  dns: []
  # The peers that may call public Routes. An empty list means any address.
  callers: []
  # The peers that may reach the metrics port. An empty list means nobody.
  scrapers: []
  # More egress rules for every component, and for the Job of an uninstall.
  egress: []
  # More egress rules for the Jobs that fetch and build. Without any, those Jobs reach only DNS and the store.
  jobEgress: []

# How much the components log.
logLevel: info

# These values send traces to a collector. See docs/reference/observability.md#traces.
tracing:
  # The URL of an OTLP collector, such as `http://collector.monitoring:4318`. It becomes `OTEL_EXPORTER_OTLP_ENDPOINT`.
  # Without a collector, nothing is traced.
  endpoint: ""
  # A Secret in Simmer's namespace whose key `headers` holds the headers that the collector asks for, as
  # `NAME=VALUE,NAME=VALUE`. The key becomes `OTEL_EXPORTER_OTLP_HEADERS`.
  headersSecretName: ""
  # Other standard `OTEL_` variables, as strings, such as `OTEL_TRACES_SAMPLER` and `OTEL_EXPORTER_OTLP_PROTOCOL`.
  env: {}

# These values make objects for Grafana and for the Prometheus Operator, whose CRDs must be installed.
# See docs/reference/observability.md.
monitoring:
  serviceMonitor:
    # Whether to make the headless Service `simmer-metrics`, a ServiceMonitor for it, and the ServiceAccount
    # and token with which Prometheus scrapes.
    enabled: false
    # The labels by which your Prometheus selects the ServiceMonitor.
    labels: {}
    # How often Prometheus scrapes, in whole seconds or minutes.
    interval: 30s
  alerts:
    # Whether to make a PrometheusRule with Simmer's alerts.
    enabled: false
    # The labels by which your Prometheus selects the PrometheusRule.
    labels: {}
  dashboard:
    # Whether to make a ConfigMap with Simmer's Grafana dashboard.
    enabled: false
    # The labels by which your Grafana selects the ConfigMap.
    labels: {grafana_dashboard: "1"}

# Annotations for the pods of all components.
podAnnotations: {}
# More labels for the pods of all components.
podLabels: {}
# The node selector of the pods of all components.
nodeSelector: {}
# The tolerations of the pods of all components. The chart adds one of 5 s for an unreachable node, and one of 60 s for
# a node that is not ready, unless these cover that taint.
tolerations: []
# Whether a replica waits for room on another node, rather than share one. With `false`, another node is only preferred,
# and zones are ignored. See docs/reference/installation.md#where-the-components-run.
requireSpread: true
# The PriorityClass of the pods of all components.
priorityClassName: ""
# How often the kubelet probes the components' pods for readiness, in seconds. GKE's Ingress needs 5 or more.
readinessPeriodSeconds: 5

# The fetcher is the sidecar that the webhook adds to a pool's pods. A pool can override the port, the CPU and
# the memory with annotations. See docs/reference/pools.md#annotations.
fetcher:
  # The first of the fetcher's two ports, which the webhook takes from 1024 to 65534. Null means 7841.
  port: null
  # The fetcher's CPU limit. An empty value means 1.
  cpu: ""
  # The fetcher's memory limit. An empty value means 128Mi.
  memory: ""
  # The size limit of the volume that holds a function's code. An empty value means 1Gi.
  volumeSize: ""

webhook:
  # The number of the webhook's pods.
  replicas: 2
  # The port on which the API server reaches the webhook's pods. Null means 10250, or 10270 with `webhook.hostNetwork`.
  # See docs/reference/installation.md#ports-that-the-control-plane-dials.
  port: null
  # Whether the webhook's pods use their nodes' network, for a control plane that cannot reach pods. They then also relay
  # uploads and invocations, and take `webhook.port` and the next three ports. Each replica needs a node of its own.
  hostNetwork: false
  # The requests and limits of each pod.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 256Mi}
  certificate:
    # Who issues the certificate that API servers see: Simmer (`self-managed`), cert-manager, or you (`secret`).
    # The chart refuses a value that the mode would ignore. See docs/reference/certificates.md.
    mode: self-managed
    # The TLS Secret that holds the certificate. The mode `secret` needs a name. In the mode `cert-manager`,
    # an empty name means `simmer-webhook-serving`.
    secretName: ""
    certManager:
      issuerRef:
        # The name of an issuer of your own. Without a name, Simmer makes a self-signed issuer.
        name: ""
        # The kind of that issuer.
        kind: Issuer
        # The API group of that issuer.
        group: cert-manager.io
      # The lifetime to ask cert-manager for, which is 1h or more. An empty value means cert-manager's default.
      duration: ""
    # How long the certificates that Simmer issues itself are valid, in every mode. It is a duration from 30s
    # to 17520h (two years). An empty value means 90 days.
    lifetime: ""

poolctl:
  # The number of poolctl's pods. One of them leads, so more replicas add no capacity.
  replicas: 2
  # The requests and limits of each pod. A larger memory limit raises the budget of each namespace.
  # See docs/reference/limits.md#objects-of-one-namespace.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # How long demand must stay low before what grew to meet that demand shrinks again.
  shrinkDelay: 30s

# The router takes calls. docs/guides/operate.md#expose-the-router shows how to expose it.
router:
  # The number of routers. All of them serve calls.
  replicas: 2
  # The requests and limits of each pod. The memory limit decides how many calls and connections a router holds.
  # See docs/reference/routes.md#the-routers-memory.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # The port on which the API server reaches the routers' pods, for `simmer function invoke`.
  invokePort: 10250
  service:
    # The type of the Service `simmer-router`.
    type: ClusterIP
    # The node port for the Service's port 80. Null lets the cluster choose.
    nodePort: null
    # The Service's annotations.
    annotations: {}
    # The Service's external traffic policy. `Local` keeps callers' addresses on a NodePort or a LoadBalancer.
    externalTrafficPolicy: ""
    # The class of the Service's load balancer.
    loadBalancerClass: ""
    # The CIDR ranges that the load balancer admits.
    loadBalancerSourceRanges: []
  tls:
    # A TLS Secret in Simmer's namespace, with `tls.crt` and `tls.key`. With a Secret, the Service also has port 443,
    # which offers HTTP/2.
    secretName: ""
    # The node port for the Service's port 443. Null lets the cluster choose.
    nodePort: null
    # Whether to take port 80 off the Service. It needs `router.tls.secretName`, and rules out the chart's Ingress
    # and HTTPRoute, which use port 80.
    only: false
  # Whether to accept HTTP/2 without TLS.
  h2c: false
  # The addresses and CIDR ranges of the proxies whose `Forwarded` and `X-Forwarded-*` headers the router believes.
  trustedProxies: []
  ingress:
    # Whether to make an Ingress that sends every path to the router.
    enabled: false
    # The class of the Ingress.
    className: ""
    # The annotations of the Ingress.
    annotations: {}
    # The hosts that the Ingress serves. An empty list means every host.
    hosts: []
    # The Secret with which the ingress controller terminates TLS.
    tlsSecretName: ""
  gateway:
    # The parents of a Gateway API HTTPRoute, such as `{name: public, namespace: gateways}`. With a parent,
    # the chart makes the HTTPRoute `simmer-router`.
    parentRefs: []
    # The host names of that HTTPRoute.
    hostnames: []
  # The server that gets the requests which no Route matches, such as `http://router.fission`. Without a server,
  # those requests get a 404. See docs/reference/fission.md#the-fallback-upstream.
  fallbackURL: ""
  # How long a call may wait for an instance.
  queueTimeout: 30s
  # How many calls may wait for one function in one router.
  queueDepth: 1000
  # The largest size of a request's URL and headers, in bytes.
  maxHeaderBytes: 65536
  # The largest size of a request's body, in bytes.
  maxBodyBytes: 1073741824
  # How long a slow client may keep the router waiting.
  clientTimeout: 30s
  # How long a stopping router still accepts calls, while the cluster takes it out of the Service.
  shutdownDelay: 3s
  # How long running calls then have to finish. The pod's grace period follows from this value and `router.shutdownDelay`.
  shutdownTimeout: 60s

# These values set up async calls, which callers ask for with `Prefer: respond-async`. See docs/reference/events.md#async-calls.
async:
  # The NATS JetStream servers that store the calls, such as `nats://nats.nats:4222`. Give `nats://` or `tls://`
  # addresses, separated by commas. Without a server, async calls get a 501.
  url: ""
  # A Secret in Simmer's namespace with `username` and `password`, `token`, or `creds`. For TLS it may also hold
  # `ca.crt`, `tls.crt` and `tls.key`. Simmer reads a changed Secret once the broker refuses the old values.
  secretName: ""
  # How many of the broker's servers hold each call. A stream that already has more replicas keeps them.
  replicas: 1
  # The largest size of an async call's body, in bytes.
  maxBodyBytes: 262144
  # How many calls one function may have stored, and how many dead letters. A namespace may have five times as many.
  # Lowering the value deletes nothing.
  backlog: 1000
  # How many attempts a call gets before it becomes a dead letter.
  maxAttempts: 10

builder:
  # The number of the builder's pods.
  replicas: 1
  # The requests and limits of each pod. A larger memory limit raises the budget of each namespace.
  # See docs/reference/limits.md#objects-of-one-namespace.
  resources:
    requests: {cpu: 20m, memory: 64Mi, ephemeral-storage: 5Gi}
    limits: {memory: 1Gi, ephemeral-storage: 5Gi}
  # The disk that each Job which fetches or builds requests of its node, and may fill. An empty value means 8Gi.
  jobStorage: ""

triggers:
  # The number of pods of `simmer-triggers`. All of them deliver async calls, and the leader runs the Triggers.
  # With no pod, no Trigger fires.
  replicas: 2
  # The requests and limits of each pod.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}

# The store keeps uploads, fetched sources and builds. See docs/reference/sources.md#the-store.
store:
  # The number of the store's pods. More than one needs `store.s3.url`.
  replicas: 1
  # The port of the store's pods, on which the API server passes uploads on.
  port: 10250
  # The requests and limits of each pod.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  # How much one namespace may hold. The quota is a cap, and reserves no room.
  namespaceQuota: 10Gi
  # How long the store keeps content that no Function or revision names.
  retention: 720h
  # How long the store keeps such content even when it needs the room.
  gracePeriod: 1h
  volume:
    # The size of the PersistentVolumeClaim `simmer-store`.
    size: 20Gi
    # The claim's StorageClass. An empty name means the cluster's default class.
    storageClassName: ""
    # The group that owns the volume, so that the store can write it as any user. Null leaves the group to the cluster.
    # On OpenShift, Helm leaves the group out by itself, but set null if you render the chart without a cluster.
    fsGroup: 65532
  s3:
    # A bucket to use in place of the volume, such as `s3://simmer?region=eu-west-1`.
    url: ""
    # A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Workload identity needs no Secret.
    secretName: ""
  # Annotations for the store's ServiceAccount, such as those for workload identity.
  serviceAccountAnnotations: {}

# These values set up the runner of KRM functions. See docs/reference/krm.md.
krm:
  # Whether to install the runner.
  enabled: false
  # The number of the runner's pods.
  replicas: 1
  # The requests and limits of each of the runner's pods.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 2Gi}
  # The namespace for the functions' pods and Services. Use it for nothing else. It cannot be Simmer's own.
  podNamespace: simmer-krm
  # Whether the chart makes that namespace. If the chart made it, an uninstall deletes it.
  createNamespace: true
  # The prefix for an image name that has no slash. An empty prefix means kpt's catalog.
  defaultImagePrefix: ""
  # The only images that may run, such as `registry.example`, `registry.example/team/*` or `registry.example/fn:v1.*`.
  # With an empty list, any image runs.
  allowedImages: []
  # The NetworkPolicy peers that may call the runner. An empty list means the pods of the namespace `porch-system`.
  callers: []
  # The images that always have pods, each as `IMAGE` or `IMAGE=PODS`.
  warm: []
  # The names of pull Secrets in `krm.podNamespace`, for private registries. The pods also pull simmer-server with them.
  pullSecrets: []
  # How long a pod is kept after it was last needed.
  podTTL: 30m
  # How many images may have pods at once. A new image takes the place of the one that has been idle for longest.
  maxImages: 64
  # How many pods one image may have.
  maxPods: 4
  # How many calls one pod runs at once.
  concurrency: 8
  # How many calls may wait for one image.
  queueDepth: 1000
  # How long a call may wait for a pod.
  queueTimeout: 60s
  # How long a function may run.
  timeout: 60s
  # The largest size of a request or a response, in bytes.
  maxMessageBytes: 6291456
  # The template of a function's Pod, as text. An empty value means the built-in template.
  template: ""
  # The template of a function's Service, as text. An empty value means the built-in template.
  serviceTemplate: ""
