#!/usr/bin/env bash
# The step of action.yml that installs the release's binary. It sets the output `downloaded` unless one must be built.
set -euo pipefail
cd "$(dirname "$0")/.."

digest=$(release/source-digest.sh)
echo "digest=$digest" >> "$GITHUB_OUTPUT"
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
downloads=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$version

# A later commit keeps the release's version, so only the digest tells whether the release was built from this source.
if [ "$(curl --fail --silent --location --retry 2 "$downloads/source.digest")" != "$digest" ]; then
  echo "No release was found that has this source, so bugjury is built."
  exit 0
fi
status=0
BUGJURY_DOWNLOADS=$downloads BUGJURY_PREFIX=$RUNNER_TEMP/bugjury sh release/install.sh || status=$?
case $status in
  0) echo "downloaded=true" >> "$GITHUB_OUTPUT" ;;
  2) echo "The release has no binary for this system, so bugjury is built." ;;
  *) exit "$status" ;;
esac
