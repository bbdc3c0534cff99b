#!/usr/bin/env bash
# A throwaway PostgreSQL cluster on loopback, as root or not.
#
#   postgres.sh with COMMAND…   runs COMMAND with RENDERHOOK_TEST_POSTGRES set, on a cluster that lasts that long
#   postgres.sh start DIR PORT  makes a cluster in DIR if there is none, starts it, and prints its URL
#   postgres.sh stop DIR        stops it at once
#   postgres.sh bin             prints the folder of PostgreSQL's programs, or fails
set -euo pipefail

find_bin() {
    local folder
    for folder in $(printf '%s\n' /usr/lib/postgresql/*/bin /usr/pgsql-*/bin {/opt/homebrew,/usr/local}/opt/postgresql*/bin | sort -rV) \
        "$(dirname "$(command -v initdb || echo /none/initdb)")"; do
        if [ -x "$folder/initdb" ] && [ -x "$folder/pg_ctl" ]; then echo "$folder" && return; fi
    done
    echo "PostgreSQL's server programs are missing; \`make tools\` installs them." >&2
    return 1
}

# PostgreSQL refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

start() {
    local dir=$1 port=$2
    if [ ! -d "$dir/data" ]; then
        mkdir -p "$dir"
        [ "$(id -u)" != 0 ] || chown nobody "$dir"
        as_owner "$bin/initdb" --pgdata "$dir/data" --username postgres --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
    fi
    as_owner "$bin/pg_ctl" start --silent --wait --pgdata "$dir/data" --log "$dir/log" \
        --options "-c listen_addresses=127.0.0.1 -c port=$port -c unix_socket_directories= -c max_connections=300" >&2 ||
        { tail "$dir/log" >&2 && return 1; }
    echo "postgres://postgres@127.0.0.1:$port/postgres"
}

stop() {
    as_owner "$bin/pg_ctl" stop --silent --wait --mode immediate --pgdata "$1/data"
}

bin=$(find_bin)
case "${1:-}" in
with)
    scratch=$(mktemp -d /tmp/renderhook-postgres.XXXXXX)
    trap 'stop "$scratch" || true; rm -rf "$scratch"' EXIT
    # Below the range that the kernel hands out to connections.
    RENDERHOOK_TEST_POSTGRES=$(start "$scratch" $((20000 + RANDOM % 10000)))
    export RENDERHOOK_TEST_POSTGRES
    "${@:2}"
    ;;
start) start "$2" "$3" ;;
stop) stop "$2" ;;
bin) echo "$bin" ;;
*) sed -n '2,7s/^# \{0,1\}//p' "$0" >&2 && exit 2 ;;
esac
