#!/usr/bin/env bash
# Installs the S3 server that the tests run on loopback, into the cache folder. Safe to repeat.
set -euo pipefail

cache=${PSBT_FARM_CACHE:?run this through make}
readonly minio_version=2025.01.20.14.49.07
readonly prefix=$cache/tools/minio

if [ -x "$prefix/bin/minio" ] && compgen -G "$prefix/conda-meta/minio-server-$minio_version-*.json" >/dev/null; then
  exit 0
fi

if ! command -v micromamba >/dev/null; then
  echo "The S3 tests need MinIO, which micromamba installs. To have them, install micromamba (one file; see" \
    "\"Micromamba Installation\" in the Mamba manual), then run make test again." >&2
  exit 0
fi

echo "Installing conda-forge's minio-server $minio_version into $prefix (33 MB)"
rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
  "minio-server=$minio_version"
