# The cluster for a laptop: one node, with an API server that only this machine can reach.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: psbt-farm
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
