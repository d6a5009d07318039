#!/usr/bin/env bash
# Prints a digest of the files that the binary is built from.
set -euo pipefail
cd "$(dirname "$0")/.."
find Cargo.toml Cargo.lock crates src -type f | LC_ALL=C sort | {
  names=$(cat)
  echo "$names"
  git hash-object --no-filters --stdin-paths <<< "$names"
} | git hash-object --stdin
