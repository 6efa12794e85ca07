# shellcheck shell=bash disable=SC2154 # common.sh and images.sh name the folders and the images.
# Builds the Dockerfile on local bases, with a Docker engine that lives in an enclosure for as long as that takes.

readonly engine=$images/engine

docker() { in_enclosure "$engine" env -i PATH="$PATH" HOME="$engine" DOCKER_BUILDKIT=1 docker "$@"; }

# build_images PSBT_FARM BITCOIND BASES_KEY: leaves the images in $images/saved, as an unpacked `docker save`.
build_images() {
  local target base tag arguments=() tags=()
  install_docker
  close_enclosure "$engine"
  trap 'close_enclosure "$engine"' EXIT
  if [[ ! -e $engine/bases-$3 ]]; then rm -rf "$engine"; fi
  open_enclosure "$engine" dockerd --config-file "$here/config/docker.json"
  await "Docker (see $engine/log)" docker version

  for base in debian node python java go rust; do
    tag=psbt-farm-base-$base:test
    arguments+=(--build-arg "${base^^}_BASE=$tag")
    [[ ! -e $engine/bases-$3 ]] || continue
    echo "Making $tag out of this machine's files"
    "$here/bases.sh" "$base" | docker import --change "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin" - "$tag" >/dev/null
  done
  touch "$engine/bases-$3"

  rm -rf "$images"/{context,saved}
  mkdir "$images"/{context,saved}
  cp "$1" "$images/context/psbt-farm"
  cp "$2" "$images/context/bitcoind"
  for target in "${all_targets[@]}"; do
    tags+=("$(tag_of "$target")")
    echo "Building ${tags[-1]}"
    docker build --quiet --network none --file "$here/../Dockerfile" "${arguments[@]}" --target "$target" \
      --tag "${tags[-1]}" "$images/context" >/dev/null
  done
  docker save "${tags[@]}" | tar --extract --directory "$images/saved"
  docker image prune --force >/dev/null
  close_enclosure "$engine"
}
