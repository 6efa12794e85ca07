#!/usr/bin/env bash
# Installs the toolchains that the node and the adapters are built with, after saying which. Safe to repeat.
set -euo pipefail

cache=${PSBT_FARM_CACHE:?run this through make}
readonly oldest_go=22 fetched_go=1.26.8

has() { command -v "$1" >/dev/null; }

if ! has cargo; then
  echo "psbt-farm needs Rust 1.95 or later. Install it with rustup (see rustup.rs), then run make again." >&2
  exit 1
fi

missing=()
has cc && has c++ || missing+=(build-essential)
if ! [ -x "$cache/node/bitcoind" ] && ! has bitcoind; then
  has cmake || missing+=(cmake)
  [ -d /usr/include/boost ] || [ -d /usr/local/include/boost ] || missing+=(libboost-dev)
fi
has go || missing+=(golang-go)
has node && has npm || missing+=(nodejs npm)
python3 -c 'import pip, ensurepip' 2>/dev/null || missing+=(python3 python3-pip python3-venv)
has javac || missing+=(default-jdk-headless)
has mvn || missing+=(maven)
has git || missing+=(git)
has openssl || missing+=(openssl)

if ((${#missing[@]})); then
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  if has apt-get && { ((EUID == 0)) || has sudo; }; then
    echo "Installing these system packages (a minute or two): ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends ca-certificates "${missing[@]}"
  else
    echo "Cannot install these Debian packages here; the libraries that need them will be left out: ${missing[*]}" >&2
  fi
fi

# Debian 12's Go is too old for btcsuite, and too old to fetch a newer one by itself.
if has go && (($(go env GOVERSION | sed -E 's/^[^.]*\.([0-9]+).*/\1/') < oldest_go)); then
  echo "Fetching Go $fetched_go as a module, into $cache/tools/go"
  toolchain="golang.org/toolchain@v0.0.1-go$fetched_go.$(go env GOOS)-$(go env GOARCH)"
  mkdir -p "$cache/tools"
  (cd "$cache/tools" && go mod download "$toolchain")
  rm -rf "$cache/tools/go.new"
  cp -R --no-preserve=mode "$(go env GOMODCACHE)/$toolchain" "$cache/tools/go.new"
  chmod -R u+x "$cache/tools/go.new/bin" "$cache/tools/go.new/pkg/tool"
  # A module cannot hold other modules, so the toolchain's own go.mod files travel under another name.
  find "$cache/tools/go.new" -name _go.mod -execdir cp _go.mod go.mod \;
  mv "$cache/tools/go.new" "$cache/tools/go"
fi
