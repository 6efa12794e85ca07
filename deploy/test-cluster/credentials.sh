#!/usr/bin/env bash
# credentials.sh FOLDER: makes the cluster's keys, and a kubeconfig for the administrator, which its daemons share.
set -euo pipefail

mkdir "$1/keys"
cd "$1/keys"

certify() {
  openssl ecparam -genkey -name prime256v1 -noout -out "$1.key"
  openssl req -new -x509 -days 365 -key "$1.key" -out "$1.crt" -subj "${@:2}"
}

issued=(-CA authority.crt -CAkey authority.key -addext "basicConstraints=critical,CA:FALSE")
certify authority /CN=psbt-farm-test
certify admin /O=system:masters/CN=admin "${issued[@]}"
certify server /CN=kube-apiserver "${issued[@]}" \
  -addext subjectAltName=IP:127.0.0.1,IP:10.200.0.1,IP:10.96.0.1,DNS:kubernetes.default.svc
openssl ecparam -genkey -name prime256v1 -noout -out tokens.key

config() { kubectl config --kubeconfig ../kubeconfig "$@" >/dev/null; }
config set-cluster psbt-farm-test --server https://127.0.0.1:6443 --certificate-authority authority.crt --embed-certs
config set-credentials admin --client-certificate admin.crt --client-key admin.key --embed-certs
config set-context psbt-farm-test --cluster psbt-farm-test --user admin
config use-context psbt-farm-test
