#!/bin/sh
# Installs this release's binary and manual pages under $BUGJURY_PREFIX, which is ~/.local unless you set it.
# It exits with 2 if the release has no binary that runs on this system, and with 1 if the download is damaged.
set -eu

# release/pack.sh fills this in.
downloads=${BUGJURY_DOWNLOADS:-@DOWNLOADS@}
prefix=${BUGJURY_PREFIX:-$HOME/.local}
archive=bugjury-$(uname -s)-$(uname -m).tar.gz

fail() {
  echo "$1" >&2
  exit "$2"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
curl --fail --fail-early --silent --show-error --location --remote-name-all \
  "$downloads/$archive" "$downloads/$archive.sha256" ||
  fail "Could not download $archive. If this system has no binary, build one with cargo install." 2
sum=$(sha256sum "$archive" 2>/dev/null || shasum -a 256 "$archive")
[ "$sum" = "$(cat "$archive.sha256")" ] || fail "$archive does not have its checksum. Nothing was installed." 1
tar -xzf "$archive" bin/bugjury
[ ! -x bin/bugjury ] || bin/bugjury --version > /dev/null ||
  fail "The binary does not run on this system. Build one with cargo install." 2
mkdir -p "$prefix"
tar -xzf "$archive" -C "$prefix"
echo "Installed $("$prefix/bin/bugjury" --version) in $prefix/bin."
case ":$PATH:" in
  *":$prefix/bin:"*) ;;
  *) echo "Add that folder to PATH." ;;
esac
