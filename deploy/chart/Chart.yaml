apiVersion: v2
name: psbt-farm
description: A controller that starts worker pods on demand, and a nightly matrix of PSBT libraries
type: application
version: 0.1.0
appVersion: 0.1.0
# Sidecar containers.
kubeVersion: ">=1.29.0-0"
