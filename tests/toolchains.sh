#!/usr/bin/env bash
# Installs the heavier test runners and package managers, for the tests that plain `cargo test` reports as ignored.
# It takes Debian or Ubuntu, npm, micromamba and Python 3.11 or later. The system's packages need root.
set -euo pipefail
folder=$1
mkdir -p "$folder/bin"

packages=(ruby ruby-bundler ruby-minitest ruby-rspec php-cli phpunit composer cmake make g++ libgtest-dev catch2
  default-jdk-headless maven junit4 junit5 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java)
dpkg --status "${packages[@]}" >/dev/null 2>&1 ||
  { apt-get update && apt-get install --yes --no-install-recommends "${packages[@]}"; }
cmp -s "$0" "$folder/done" && exit 0

# Debian's Gradle is too old for JUnit 5.
micromamba create --quiet --yes --prefix "$folder/gradle" --channel conda-forge --no-deps gradle=9.3.1
micromamba create --quiet --yes --prefix "$folder/conda" --channel conda-forge python=3.12 pip
python3 -m venv "$folder/python"
"$folder/python/bin/pip" install --quiet uv==0.14.0
"$folder/python/bin/uv" pip install --quiet --compile-bytecode --python "$folder/python" poetry==2.5.4
"$folder/python/bin/pip" download --quiet --dest "$folder/wheels" pytest==8.3.5
npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund ava@6.4.1 tap@21.8.0 pnpm@12.31.0 \
  yarn-classic@npm:yarn@1.22.22 yarn-berry@npm:@yarnpkg/cli-dist@4.19.0
ln -sf "$folder/gradle/bin/gradle" "$folder/python/bin/uv" "$folder/python/bin/poetry" "$folder/bin"
cp "$0" "$folder/done"
