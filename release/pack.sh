#!/usr/bin/env bash
# Usage: pack.sh BINARY FOLDER URL. Puts this system's archive, its checksum, the source's digest and the installer
# in the folder, which is to be served at the URL.
set -euo pipefail
binary=$1 out=$2 url=$3
project=$(dirname "$0")/..
archive=bugjury-$(uname -s)-$(uname -m).tar.gz
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

mkdir -p "$out" "$tree"/{bin,share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/bugjury}}
cp "$binary" "$tree/bin/bugjury"
cp "$project"/LICENSE-* "$tree/share/doc/bugjury"
"$binary" man --out "$tree/share/man/man1"
"$binary" completions bash > "$tree/share/bash-completion/completions/bugjury"
"$binary" completions zsh > "$tree/share/zsh/site-functions/_bugjury"
"$binary" completions fish > "$tree/share/fish/vendor_completions.d/bugjury.fish"
# Only files, so that unpacking changes the mode of no folder that is there already.
(cd "$tree" && find bin share -type f) | tar -cf - -C "$tree" -T - | gzip -1 > "$out/$archive"
sed "s|@DOWNLOADS@|$url|" "$project/release/install.sh" > "$out/install.sh"
"$project/release/source-digest.sh" > "$out/source.digest"
cd "$out"
(sha256sum "$archive" 2>/dev/null || shasum -a 256 "$archive") > "$archive.sha256"
