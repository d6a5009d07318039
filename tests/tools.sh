#!/usr/bin/env bash
# Puts the real test runners and the sandbox into a folder, for the tests of `bugjury bug`.
# `cargo test` runs this when it first needs them. It takes npm and Python 3.11 or later.
set -euo pipefail
tools=$1
mkdir -p "$tools/bin"
cmp -s "$0" "$tools/done" && exit 0

# A program from PATH, else from conda-forge, else from Debian.
provide() {
  local program=$1 conda=$2 debian=$3 found
  if found=$(command -v "$program"); then
    :
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools/$program" --channel conda-forge "$conda"
    found=$tools/$program/bin/$program
  elif command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update && apt-get install --yes "$debian"
    found=$(command -v "$program")
  else
    echo "The tests need $program. Install the package $debian, and run them again." >&2
    exit 1
  fi
  ln -sf "$found" "$tools/bin/$program"
}

[ "$(uname)" != Linux ] || provide bwrap bubblewrap bubblewrap
provide go go-nocgo golang-go

# Every test has a build cache of its own, in which Go would compile its standard library anew. So each starts as a copy.
mkdir -p "$tools/lib" "$tools/sample"
mv "$tools/bin/go" "$tools/bin/real-go"
echo 'module sample' >"$tools/sample/go.mod"
echo 'package sample; import "testing"; func Test(*testing.T) {}' >"$tools/sample/sample_test.go"
(cd "$tools/sample" && env -i PATH="$PATH" HOME="$PWD" GOCACHE="$tools/lib/go-cache" "$tools/bin/real-go" test >/dev/null)
cat >"$tools/bin/go" <<END
#!/bin/sh
[ -z "\$GOCACHE" ] || [ -e "\$GOCACHE" ] || cp -R "$tools/lib/go-cache" "\$GOCACHE"
exec "$tools/bin/real-go" "\$@"
END
chmod +x "$tools/bin/go"

# Spec Kit is kept apart, since one of its packages is a plugin that would slow every start of pytest.
python3 -m venv "$tools/speckit"
"$tools/speckit/bin/pip" install --quiet specify-cli==1.2.3
python3 -m venv --clear "$tools/python"
ln -s "$tools/speckit/bin/specify" "$tools/python/bin/specify"
"$tools/python/bin/pip" install --quiet pytest==8.3.5 pytest-xdist==3.6.1 setuptools==80.9.0 django==5.2.20
# The sandbox cannot write here, so pytest would compile its plugins anew for every run.
env -u PYTHONDONTWRITEBYTECODE "$tools/python/bin/python" -m pytest --help >/dev/null
npm install --prefix "$tools" --ignore-scripts --no-audit --no-fund \
  vitest@3.2.4 jest@29.7.0 tape@5.7.5 mocha@12.0.3 @fission-ai/openspec@1.13.2 @microsoft/jest-sarif@1.0.0-beta.0 \
  @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/client@2.6.0 @agentclientprotocol/sdk@2.12.1
cp "$0" "$tools/done"
