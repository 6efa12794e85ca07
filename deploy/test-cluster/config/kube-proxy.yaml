apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection:
  kubeconfig: kubeconfig
mode: iptables
clusterCIDR: 10.244.0.0/24
oomScoreAdj: 0
conntrack:
  # Leave the size of the table alone: it belongs to the whole machine.
  maxPerCore: 0
