#!/usr/bin/env bash
# shellcheck source-path=SCRIPTDIR
# A real Kubernetes of one node, in namespaces of its own with no route out. Needs root, Debian 12 and cgroup v1.
#
# It has no DNS: a pod finds a Service by its cluster IP, or by NAME_SERVICE_HOST if the Service is older than the pod.
# It accepts a NetworkPolicy and does not enforce it.
set -euo pipefail
source "$(dirname "$0")/common.sh"
source "$here/tools.sh"
source "$here/enclosure.sh"

usage() {
  cat >&2 <<TEXT
Usage: cluster.sh up                 start the cluster, and return when pods can run
       cluster.sh run COMMAND...     run a command on its network, with KUBECONFIG, kubectl and helm
       cluster.sh load IMAGE.tar...  give it images, as \`docker save\` writes them
       cluster.sh down               stop it and delete its state
The state is in $state; PSBT_FARM_TEST_CLUSTER names another folder.
TEXT
  exit 2
}

# `down` deletes no folder that lacks this file.
readonly mark=$state/psbt-farm-test-cluster

up() {
  ((EUID == 0)) || fail "Only root can start the test cluster."
  install_kubernetes
  if ! enclosure_init "$state" >/dev/null || [[ ! -e $state/ready ]]; then
    down
    start
  fi
  await "the node" node_takes_pods
  touch "$state/ready"
  echo "The test cluster is up. Its logs are in $state/log."
}

start() {
  install -d -m 700 "$state"
  touch "$mark"
  echo "Starting the test cluster in $state"
  cp -R "$here/config" "$state"
  "$here/credentials.sh" "$state"
  open_enclosure "$state" "$here/node.sh" "$unpacked/usr/lib/cni"
  await containerd in_enclosure "$state" ctr version
  load_pause_image
  await "the API server" run kubectl get --raw /readyz
  "$here/volumes.sh" "$state" | run kubectl create --validate=false --filename - >/dev/null
  await "the controllers" run kubectl get serviceaccount/default configmap/kube-root-ca.crt
}

node_takes_pods() {
  (run kubectl get node node --output json) |
    jq --exit-status '.spec.taints == null and any(.status.conditions[]; .type == "Ready" and .status == "True")'
}

# The container that holds a pod's namespaces. It is also an image with a shell, for tests.
load_pause_image() (
  mkdir "$state/pause"
  cd "$state/pause"
  tar --create --file layer.tar --directory "$unpacked" bin/busybox
  jq --null-input --arg layer "sha256:$(digest <layer.tar)" --arg architecture "$(dpkg --print-architecture)" '{
    os: "linux", $architecture, rootfs: {type: "layers", diff_ids: [$layer]},
    config: {User: "65535", Cmd: ["/bin/busybox", "sh", "-c", "trap exit TERM; /bin/busybox sleep inf & wait"]}
  }' >config.json
  jq --null-input --arg name "$pause_image" '[{Config: "config.json", Layers: ["layer.tar"], RepoTags: [$name]}]' \
    >manifest.json
  load <(tar --create ./*) >/dev/null
)

# Becomes the command, so that a signal to this script reaches it. Callers that go on use a subshell or a pipe.
run() {
  local init
  init=$(enclosure_init "$state") || fail "No test cluster is running in $state. Start it with: cluster.sh up"
  export KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/kubectl-cache
  exec nsenter --target "$init" --net "$@"
}

load() {
  local archive
  for archive; do
    in_enclosure "$state" ctr --namespace k8s.io images import - <"$archive"
  done
}

down() {
  [[ -e $state && -n $(ls -A "$state") ]] || return 0
  [[ -e $mark ]] || fail "$state is not the state of a test cluster, so it was left alone."
  close_enclosure "$state"
  find "$state" -xdev -mindepth 1 ! -samefile "$mark" -delete
  rm -r "$state"
}

case ${1:-}:$# in
up:1 | down:1) "$1" ;;
run:1 | load:1) usage ;;
run:* | load:*) "$@" ;;
*) usage ;;
esac
