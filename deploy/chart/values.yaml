# The targets of deploy/Dockerfile. All five must hold the same build of psbt-farm as your client.
images:
  farm: psbt-farm:0.1.0
  node: psbt-farm-node:0.1.0
  python: psbt-farm-python:0.1.0
  java: psbt-farm-jvm:0.1.0
  builder: psbt-farm-builder:0.1.0
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The interpreters in those images, as `docker run IMAGE interpreters` prints them.
runtimes: []

# Whether whoever has the token `uploader` may have workers run what they built themselves.
allowUploads: false

# Keeps the controller from downloading the BIPs' vectors, and from asking the cloud for its machine's credentials.
offline: false

store:
  # s3://, gs:// or az://. Without it, runs are kept on a persistent volume, which outlives the release.
  url: ""
  # A Secret whose keys are the cloud's usual variables. Only the controller gets it.
  credentialsSecret: ""
  size: 10Gi
  storageClass: ""
  # Runs that are older are removed. Empty keeps them all.
  keepFor: 30d

workers:
  maxPods: 4
  maxAdaptersPerPod: 24
  idleSeconds: 15
  # How long a run waits for pods that cannot start.
  giveUpSeconds: 600

builder:
  # A persistent volume for packages and bundles. Empty builds everything anew each time.
  cacheSize: 20Gi
  # Such as the variables that name your mirrors.
  env: []

nightly:
  enabled: false
  schedule: "0 3 * * *"
  # Further arguments of `psbt-farm nightly`, such as a selection.
  args: []
  # A Secret whose key `url` is where the summary is posted.
  webhookSecret: ""

networkPolicy:
  enabled: true
  # The namespaces whose pods may reach the controller, besides this release's own pods.
  clientNamespaces: []
  # What the controller, the builder and the nightly may reach: the API server, the store, registries, the webhook.
  egressPorts: [443, 6443]

resources:
  controller:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  worker:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  # An adapter may use its limit less 192Mi, up to the 1Gi that it has on a laptop.
  adapter:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 1536Mi}
  builder:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

serviceAccountAnnotations: {}
# For the controller, such as the OTEL_* variables.
env: []
nodeSelector: {}
tolerations: []
