#!/usr/bin/env bash
# Packs a built binary with the manual, the licences and the systemd unit into dist/. Run it from the repository's root.
set -euo pipefail

binary=${1:?usage: scripts/package.sh BINARY}
version=$("$binary" --version)
name="renderhook-${version##* }-$(rustc --print host-tuple)"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist "$stage/$name/deploy"
cp -R "$binary" ./*.md LICENSE-* docs "$stage/$name"
cp deploy/renderhook.service "$stage/$name/deploy"
tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
(cd dist && shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256")
echo "dist/$name.tar.gz"
