#!/usr/bin/env bash
# shellcheck source-path=SCRIPTDIR
# Builds the Dockerfile's images with no registry, and loads them into the test cluster.
#
# Docker runs only when the Dockerfile, a base or the node has changed. It can export nothing less than whole images,
# so a new psbt-farm is put in place of their last layer here, and the cluster is sent only the layers that it lacks.
set -euo pipefail
shopt -s inherit_errexit
source "$(dirname "$0")/common.sh"
readonly images=$cache/test-images all_targets=(farm node python jvm builder)
source "$here/tools.sh"
source "$here/enclosure.sh"
source "$here/build.sh"

readonly layout=$images/layout binary_path=usr/local/bin/psbt-farm

tag_of() { if [[ $1 == farm ]]; then echo psbt-farm:test; else echo "psbt-farm-$1:test"; fi; }

ctr() { in_enclosure "$state" ctr --namespace k8s.io "$@"; }

# keep_blob TYPE: stores standard input in the OCI layout, and prints its descriptor.
keep_blob() {
  local hash
  hash=$(tee "$layout/new" | digest)
  mv "$layout/new" "$layout/blobs/sha256/$hash"
  describe "$1" "$hash"
}

describe() {
  printf '{"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %d}\n' \
    "$1" "$2" "$(stat --dereference --format %s "$layout/blobs/sha256/$2")"
}

# add_image TAG BINARY_LAYER: adds the saved image to the layout with that as its last layer, and prints its descriptor.
add_image() {
  local config layers hashes number descriptors
  { read -r config && mapfile -t layers; } < <(
    jq -r --arg tag "$1" '.[] | select(.RepoTags | index($tag)) | .Config, .Layers[]' "$images/saved/manifest.json"
  )
  [[ $(tar --list --file "$images/saved/${layers[-1]}" | grep -v '/$') == "$binary_path" ]] ||
    fail "The last layer of $1 must hold $binary_path and nothing else."
  mapfile -t hashes < <(jq -r '.rootfs.diff_ids[:-1][] | ltrimstr("sha256:")' "$images/saved/$config")
  for number in "${!hashes[@]}"; do
    [[ $held == *"${hashes[number]}"* ]] || echo "${hashes[number]}" >>"$layout/lacking"
    ln -sf "$images/saved/${layers[number]}" "$layout/blobs/sha256/${hashes[number]}"
    descriptors+=$(describe layer.v1.tar "${hashes[number]}")
  done
  config=$(jq --argjson layer "$2" '.rootfs.diff_ids[-1] = $layer.digest' "$images/saved/$config" |
    keep_blob config.v1+json)
  jq --slurp --argjson config "$config" '{schemaVersion: 2, $config, layers: .}' <<<"$descriptors$2" |
    keep_blob manifest.v1+json
}

load_images() {
  local layer target pause
  rm -rf "$layout"
  mkdir -p "$layout/blobs/sha256"
  touch "$layout/lacking"
  held=$(ctr content list --quiet)
  # The runtime knows an image by its full name, which begins as that of the pause image does.
  pause=$(ctr images list --quiet | grep "/$pause_image$")
  install -D "$binary" "$layout/root/$binary_path"
  layer=$(tar --create --mtime @0 --directory "$layout/root" "$binary_path" | keep_blob layer.v1.tar)
  for target in "${targets[@]}"; do
    add_image "$(tag_of "$target")" "$layer" |
      jq --arg name "${pause%/*}/$(tag_of "$target")" '.annotations["io.containerd.image.name"] = $name'
  done | jq --slurp '{schemaVersion: 2, manifests: .}' >"$layout/index.json"
  echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/oci-layout"
  { find "$layout/blobs/sha256" -type f -printf '%f\n' && sort -u "$layout/lacking"; } | sed 's,^,blobs/sha256/,' |
    tar --create --dereference --directory "$layout" oci-layout index.json --files-from - |
    ctr images import - >/dev/null
  for target in "${targets[@]}"; do echo "Loaded $(tag_of "$target")"; done
}

(($#)) || fail "Usage: images.sh PSBT_FARM_BINARY [TARGET...]   (by default all: ${all_targets[*]})"
[[ -f $1 && -x $1 ]] || fail "$1 is not a program."
binary=$(realpath "$1")
targets=("${@:2}")
((${#targets[@]})) || targets=("${all_targets[@]}")
for target in "${targets[@]}"; do
  [[ " ${all_targets[*]} " == *" $target "* ]] || fail "The Dockerfile has no target $target, only: ${all_targets[*]}"
done
"$here/cluster.sh" run true
for tool in node npm python3 java mvn go rustc gcc g++ make git; do
  has "$tool" || fail "The images are made of this machine's toolchains, and $tool is not on PATH."
done
bitcoind=$cache/node/bitcoind
[[ -x $bitcoind ]] || bitcoind=$(command -v bitcoind) ||
  fail "There is no bitcoind; \`psbt-farm doctor\` says how to get it."

mkdir -p "$images"
exec 9>"$images/lock"
flock 9
bases_key=$({ "$here/bases.sh" versions && cat "$here/bases.sh"; } | digest)
built=$images/saved/built-$(cat "$here/../Dockerfile" "$bitcoind" - <<<"$bases_key" | digest)
if [[ ! -e $built ]]; then
  build_images "$binary" "$bitcoind" "$bases_key"
  touch "$built"
fi
load_images
