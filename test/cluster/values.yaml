# How the dev cluster's Simmer differs from the defaults.
image:
  registry: localhost
readinessPeriodSeconds: 1
router:
  service:
    type: NodePort # kind publishes this port on the host.
    nodePort: 30080
