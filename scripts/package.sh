#!/usr/bin/env bash
# Packs a built binary with the manual, the licences and the systemd unit into dist/. Run it from the repository's root.
set -euo pipefail
umask 022

binary=${1:?usage: scripts/package.sh BINARY}
version=$("$binary" --version)
version=${version##* }

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

add_checksum() {
    (cd dist && shasum -a 256 "$1" >"$1.sha256")
    echo "dist/$1"
}

make_archive() {
    local name
    name="renderhook-$version-$(rustc --print host-tuple)"
    mkdir -p "$stage/$name/deploy"
    install "$binary" "$stage/$name/renderhook"
    cp -R ./*.md LICENSE-* NOTICE docs "$stage/$name"
    cp deploy/renderhook.service "$stage/$name/deploy"
    tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
    add_checksum "$name.tar.gz"
}

make_deb() {
    local root=$stage/debian/renderhook architecture name
    local docs=$root/usr/share/doc/renderhook
    architecture=$(dpkg --print-architecture)
    name="renderhook_${version}_$architecture.deb"

    install -D "$binary" "$root/usr/bin/renderhook"
    # Backtraces need the symbols, but not the rest.
    strip --strip-debug "$root/usr/bin/renderhook"
    mkdir -p "$root"/{DEBIAN,lib/systemd/system,usr/share/bash-completion/completions} "$docs"
    sed 's|/usr/local/bin/|/usr/bin/|' deploy/renderhook.service >"$root/lib/systemd/system/renderhook.service"
    "$binary" completions bash >"$root/usr/share/bash-completion/completions/renderhook"
    cp -R ./*.md docs "$docs"
    cat NOTICE LICENSE-MIT LICENSE-APACHE >"$docs/copyright"
    install deploy/deb/{postinst,prerm,postrm} "$root/DEBIAN"
    chmod -R u=rwX,go=rX "$root"

    cp deploy/deb/control "$stage/debian/control"
    # In Debian's order, only a tilde puts 1.0.0-rc.1 before 1.0.0.
    printf 'renderhook (%s) stable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
        "${version//-/\~}" "$(sed -n 's/^Maintainer: //p' deploy/deb/control)" "$(date -R)" >"$stage/debian/changelog"
    gzip -9n <"$stage/debian/changelog" >"$docs/changelog.gz"
    (cd "$stage" && dpkg-shlibdeps debian/renderhook/usr/bin/renderhook && dpkg-gencontrol -Pdebian/renderhook)
    dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/$name" >/dev/null
    add_checksum "$name"
}

make_archive
if [ -f /etc/debian_version ]; then
    scripts/install-tools.sh deb-tools
    make_deb
fi
