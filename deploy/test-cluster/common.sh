# shellcheck shell=bash
# Folders and small helpers that the scripts beside this one share.

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
cache=$(realpath -m "${PSBT_FARM_CACHE:-$HOME/.cache/psbt-farm}")
state=$(realpath -m "${PSBT_FARM_TEST_CLUSTER:-$cache/test-cluster}")
# shellcheck disable=SC2034 # Read by the scripts that source this one.
readonly here cache state pause_image=psbt-farm-pause:test

fail() {
  echo "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

digest() { openssl dgst -sha256 -r | cut -d' ' -f1; }

# await WHAT COMMAND...: repeats the command until it succeeds. A busy machine gets three minutes.
await() {
  local what=$1 deadline=$((SECONDS + 180)) said
  shift
  until said=$("$@" 2>&1); do
    ((SECONDS < deadline)) || fail "Gave up waiting for $what. $said"
    sleep 0.5
  done
}
