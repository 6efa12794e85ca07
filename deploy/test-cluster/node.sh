#!/usr/bin/env bash
# node.sh CNI_FOLDER: starts the daemons of the one node. Runs inside the enclosure, in the state folder.
set -euo pipefail

readonly address=10.200.0.1 services=10.96.0.0/16

# The kubelet insists on these values, which belong to the whole machine. It gets to read them from plain files.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  stand_in=$(mktemp --tmpdir=/run)
  echo "${setting#*=}" >"$stand_in"
  mount --bind "$stand_in" "/proc/sys/${setting%=*}"
done

hostname node
ip link add node type bridge
ip address add "$address/32" dev node
ip link set node up
ip route add "$services" dev node
# Both belong to this network namespace alone.
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
ln -s "$1" /run/cni-plugins
install -D config/pods.conflist /run/cni-networks/pods.conflist

daemon() { "$@" &>"log/$1.log" & }

daemon containerd --config config/containerd.toml
daemon etcd --data-dir /var/lib/etcd --unsafe-no-fsync
daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 \
  --advertise-address "$address" --service-cluster-ip-range "$services" \
  --tls-cert-file keys/server.crt --tls-private-key-file keys/server.key \
  --authorization-mode RBAC --client-ca-file keys/authority.crt \
  --service-account-issuer https://kubernetes.default.svc \
  --service-account-key-file keys/tokens.key --service-account-signing-key-file keys/tokens.key \
  --kubelet-client-certificate keys/admin.crt --kubelet-client-key keys/admin.key \
  --kubelet-preferred-address-types InternalIP

until kubectl --kubeconfig kubeconfig get --raw /readyz &>/dev/null; do sleep 0.5; done

daemon kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
  --root-ca-file keys/authority.crt --service-account-private-key-file keys/tokens.key \
  --flex-volume-plugin-dir /run/volume-plugins --pvclaimbinder-sync-period 2s
daemon kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
daemon kubelet --kubeconfig kubeconfig --config config/kubelet.yaml --node-ip "$address" \
  --max-open-files "$(ulimit -Hn)"
daemon kube-proxy --config config/kube-proxy.yaml
