# Picket publishes no image: build conf/container/Containerfile, and push it to your registry.
image:
  repository: picket
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

replicas: 3

# Anything from picketd.yaml(5) but the addresses, the state directory and users. Each becomes a
# PICKETD_ variable. One of redis.url and redis.sentinels is required: the chart runs no Redis.
settings: {}
#  redis:
#    sentinels: [redis-0.redis:26379, redis-1.redis:26379, redis-2.redis:26379]
#    primary_name: mymaster
#  limits: {leases: 1000000}

# Passwords come from Secrets of yours. After changing one, restart the daemons, which loses no
# lease: kubectl rollout restart statefulset/NAME
redis:
  password: {} # {name: redis, key: redis-password}
  sentinelPassword: {}
  ca: {} # the same, for the authority of a Redis with TLS

# The user "admin". Without a secret of yours, the chart makes one and keeps it across upgrades.
# That needs `helm install`: with `helm template` or Argo CD, name one.
admin:
  secret: {} # {name: picket-admin, key: secret}

# More users, with the keys of picketd.yaml(5), and `secret` instead of `secret_file`.
users: []
#  - name: checkout
#    secret: {name: picket-users, key: checkout}
#    prefixes: ["stock:", "order:"]

# Without TLS, secrets and tokens cross the cluster's network in the clear.
tls:
  secretName: "" # of type kubernetes.io/tls, for the name SERVICE.NAMESPACE.svc
  caKey: ca.crt # its authority, for `picket init`; "" for the system's

# Runs `picket init` after `helm install`, and never after an upgrade. Turn it off under Argo CD,
# which would run it at every sync, and if clients of an earlier install may still hold locks.
# The first start then waits for about a minute.
init: true

web: true # the page and the HTTP API, on port 7442
ipv6: false # the pods' own addresses are IPv6

service:
  type: ClusterIP
  annotations: {}

# The state file is tiny, but a daemon that loses it can cost everybody a grace period.
storage:
  size: 1Gi
  className: "" # default: the cluster's

# limits.memory follows the memory limit. Set no CPU limit: a leader that is throttled for a second
# is replaced.
resources:
  requests: {cpu: 250m, memory: 1Gi}
  limits: {memory: 1Gi}

# On OpenShift, set the three IDs to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 7440
  runAsGroup: 7440
  fsGroup: 7440
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {} # default: on different nodes if possible
extraVolumes: []
extraVolumeMounts: []
