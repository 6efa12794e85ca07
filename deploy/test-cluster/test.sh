#!/usr/bin/env bash
# Starts the test cluster, tests the chart on it, and removes it. Run it through `make test-cluster`.
set -euo pipefail
cd "$(dirname "$0")/../.."
readonly cluster=deploy/test-cluster/cluster.sh
export PSBT_FARM_TEST_WHEELS=${PSBT_FARM_CACHE:?}/test-wheels

# The cluster's network has no route out, so all that its tests need is got first.
bin/psbt-farm setup
store=$(mktemp -d)
trap 'rm -rf "$store"; $cluster down' EXIT
bin/psbt-farm run --library embit@0.3.1,0.4.0 --cell roundtrip/p2wpkh/embit --artifacts "$store" >/dev/null
rm -rf "$PSBT_FARM_TEST_WHEELS"
python3 -m pip download --quiet --no-deps --only-binary=:all: --dest "$PSBT_FARM_TEST_WHEELS" \
  --requirement adapters/libwally/requirements.txt
cargo test --release --locked --workspace --test farm --no-run

$cluster down
$cluster up
$cluster run helm lint --strict --kube-version 1.34.0 --set nightly.enabled=true deploy/chart
deploy/test-cluster/images.sh bin/psbt-farm
$cluster run cargo test --release --frozen --workspace --test farm -- --ignored --test-threads 1 cluster::
