# What the tests add to values.yaml: every feature, more routers to share slots between, and shorter waits.
# A test makes this Service, and points it at itself. Only calls that arrive sampled are traced.
tracing:
  endpoint: http://otlp.simmer-system.svc:4318
  env: {OTEL_TRACES_SAMPLER: parentbased_always_off, OTEL_BSP_SCHEDULE_DELAY: "500"}
krm:
  enabled: true
  timeout: 20s
proxyAccess:
  groups: [on-call]
builder:
  jobStorage: 2Gi # So that a small disk has room for the tests' builds at once.
poolctl:
  shrinkDelay: 5s
router:
  replicas: 3
  clientTimeout: 10s
  h2c: true
  trustedProxies: [198.51.100.1] # A test gives the node this address.
  tls:
    secretName: simmer-router-public # A test writes it.
async:
  url: nats://nats.broker:4222 # See broker.yaml.
  secretName: broker
  maxAttempts: 4
