#!/usr/bin/env bash
# volumes.sh FOLDER: makes folders on the node's disk, and prints a default storage class that hands them out.
# Each serves one claim in the life of the cluster, so no claim finds another's files.
set -euo pipefail

cat <<YAML
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: { storageclass.kubernetes.io/is-default-class: "true" }
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
YAML

for number in {1..64}; do
  install -d -m 777 "$1/var/lib/volumes/$number"
  cat <<YAML
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: local-$number }
spec:
  storageClassName: standard
  capacity: { storage: 1Ti }
  accessModes: [ReadWriteOnce]
  local: { path: /var/lib/volumes/$number }
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{ key: kubernetes.io/hostname, operator: In, values: [node] }]
YAML
done
