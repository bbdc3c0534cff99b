#!/usr/bin/env bash
# Puts Node.js 20 in .tools/node, unless the one on the PATH is new enough. The Makefile adds that folder to the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=$PWD/.tools/node
PATH=$prefix/bin:$PATH
has() { command -v "$1" >/dev/null; }

# ESLint needs 20.19.
is_new_enough='const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2019 ? 1 : 0)'
if has node && has npm && node -e "$is_new_enough"; then exit 0; fi

rm -rf "$prefix"
for manager in micromamba mamba conda; do
    if has "$manager"; then
        echo "Installing Node.js 20 from conda-forge into $prefix"
        exec "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge 'nodejs>=20.19,<21'
    fi
done

release=${NODEJS_ORG_MIRROR:-https://nodejs.org/dist}/latest-v20.x
platform=$(uname -sm | tr 'A-Z ' 'a-z-' | sed 's/x86_64/x64/; s/aarch64/arm64/')
echo "Installing Node.js 20 from $release into $prefix"
scripts/install-tools.sh curl
download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
cd "$download"
curl --fail --silent --show-error --location "$release/SHASUMS256.txt" | grep -- "-$platform.tar.gz$" >checksum
archive=$(awk '{ print $2 }' checksum)
curl --fail --silent --show-error --location --remote-name "$release/$archive"
shasum -a 256 --check --quiet checksum
mkdir -p "$prefix"
tar -xzf "$archive" --strip-components=1 -C "$prefix"
