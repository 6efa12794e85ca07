# shellcheck shell=bash disable=SC2154 # common.sh names the folders.
# Installs the programs of the test cluster, after saying which, and puts them on PATH.

readonly kubernetes_version=1.34.3 etcd_version=3.4.16 helm_version=4.2.0
readonly kubernetes_tools=$cache/tools/kubernetes-$kubernetes_version-etcd-$etcd_version-helm-$helm_version
readonly unpacked=$cache/tools/debian

PATH=$kubernetes_tools/bin:$unpacked/usr/bin:$unpacked/usr/sbin:$PATH:/usr/sbin:/sbin

install_packages() {
  local package missing=()
  has apt-get || fail "The test cluster takes its container runtime from Debian, and this machine has no apt-get."
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing these system packages: ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Unpacked rather than installed, a package starts no service and displaces no Docker that the machine has.
unpack_packages() {
  local package missing=()
  for package; do
    [[ -e $unpacked/$package.done ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Unpacking these Debian packages into $unpacked: ${missing[*]}"
  mkdir -p "$unpacked"
  apt-get update -qq
  (cd "$unpacked" && apt-get download -qq -o APT::Sandbox::User=root "${missing[@]}")
  for package in "${missing[@]}"; do
    dpkg-deb --extract "$unpacked/${package}_"*.deb "$unpacked"
    rm "$unpacked/${package}_"*.deb
    touch "$unpacked/$package.done"
  done
}

install_kubernetes() {
  install_packages iproute2 iptables conntrack openssl jq libseccomp2
  unpack_packages containerd runc containernetworking-plugins busybox-static
  [[ ! -e $kubernetes_tools/done ]] || return 0
  has micromamba || fail "The test cluster needs Kubernetes, which micromamba installs. Install micromamba" \
    "(one file; see \"Micromamba Installation\" in the Mamba manual), then try again."
  echo "Installing conda-forge's Kubernetes, etcd and Helm into $kubernetes_tools (700 MB)"
  rm -rf "$kubernetes_tools"
  micromamba create --yes --quiet --prefix "$kubernetes_tools" --override-channels --channel conda-forge \
    kubernetes-{server,node,client}="$kubernetes_version" "etcd=$etcd_version" "kubernetes-helm=$helm_version"
  touch "$kubernetes_tools/done"
}

install_docker() {
  install_packages libdevmapper1.02.1 libseccomp2
  unpack_packages containerd runc docker.io
}
