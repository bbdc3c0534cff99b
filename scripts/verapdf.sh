#!/usr/bin/env bash
# Runs veraPDF, which the tests check PDF/A and PDF/UA files with. `verapdf.sh install` gets it if it is missing.
# Debian and Fedora have no package of it, so it comes from conda-forge or Homebrew.
set -euo pipefail

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/renderhook/verapdf
PATH=$prefix/bin:$PATH
has() { command -v "$1" >/dev/null; }

if [ "${1:-}" != install ]; then
    # Its runs are short, so the optimising compiler would only slow them.
    JAVA_OPTS="-XX:TieredStopAtLevel=1" exec verapdf "$@"
fi

! has verapdf || exit 0
for manager in micromamba mamba conda; do
    if has "$manager"; then
        echo "Installing veraPDF from conda-forge into $prefix"
        exec "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge verapdf
    fi
done
if has brew; then
    exec brew install verapdf
fi
echo "The tests need veraPDF. Install micromamba or conda and try again, or put verapdf from verapdf.org on the PATH." >&2
exit 1
