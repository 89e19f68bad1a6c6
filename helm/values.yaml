# docs/kubernetes.md explains these.

# One, or at least three.
replicas: 3

image:
  repository: wimble
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A node runs a thread for each core of its limit, and budgets 70% of its memory limit.
resources:
  requests: {cpu: 1, memory: 4Gi}
  limits: {cpu: 2, memory: 4Gi}

# Each node's own volume, for the catalog, caches and spills. Kubernetes lets neither value change later.
state:
  size: 20Gi
  storageClass: ""

# The files to serve as `public`: any volume that all pods can mount, such as `persistentVolumeClaim: {claimName: lake}`.
data:
  volume: {}
  subPath: ""

# A ReadWriteMany volume for the tables that statements create.
shared:
  enabled: false
  # Used in place of a new claim.
  existingClaim: ""
  size: 100Gi
  storageClass: ""

# Storage plugins by name, as in docs/sources.md.
plugins: {}

# Keys of the server's TOML file, as in docs/configuration.md and docs/security.md.
config: {}

# Each `existingSecret` is used in place of a generated one.
admin:
  user: admin
  # With the key `password`.
  existingSecret: ""
cluster:
  # With the key `secret`, of at least 16 bytes.
  existingSecret: ""
  domain: cluster.local
  # Whether pods' first addresses are IPv6.
  ipv6: false
tls:
  # With the keys `tls.crt`, `tls.key` and `ca.crt`, as cert-manager writes them.
  existingSecret: ""
  # More names and addresses for the generated certificate.
  names: []
  addresses: []

drain:
  # How long a pod that is to stop still takes sessions, while the service stops sending them.
  delaySeconds: 5
  # How long its statements then have to finish.
  timeoutSeconds: 300

service:
  type: ClusterIP
  annotations: {}
  postgresPort: 5447
  httpsPort: 8047

networkPolicy:
  enabled: true
  # The peers that may reach the clients' ports. With none, any may.
  clients: []
  # Rules for what nodes may reach besides each other and DNS. With none, they may reach anything.
  egress: []

# For the console and REST. The controller must speak HTTPS to the pods.
ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  # The certificate that browsers see. The default is the controller's.
  tlsSecret: ""

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # With the keys `username` and `password`. The default is the admin's.
  loginSecret: ""

serviceAccount:
  # For a cloud's workload identity.
  annotations: {}

# These go into the pod as they are.
env: []
envFrom: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# The default spreads pods over machines and zones where it can.
topologySpreadConstraints: []
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
