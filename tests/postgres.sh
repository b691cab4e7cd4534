#!/bin/sh
# A private PostgreSQL, for tests to compare answers with and for the benchmark.
#   postgres.sh start DIR [postgres options...]   starts the cluster in DIR, made if need be, and prints its port
#   postgres.sh stop DIR
# The cluster is UTF-8 with the C collation, keeps its port and listens on 127.0.0.1 and a socket in DIR.
# It trusts the user "postgres", and asks others for a password.
set -eu

fail() {
    echo "postgres.sh: $1" >&2
    exit 1
}

[ $# -ge 2 ] || fail "usage: postgres.sh start DIR [postgres options...] | stop DIR"
action=$1
mkdir -p "$2"
dir=$(cd "$2" && pwd)
shift 2

# Debian keeps the server's programs off PATH.
newest=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
[ -x "$newest/initdb" ] && PATH=$newest:$PATH
command -v initdb >/dev/null || fail "PostgreSQL's server is not installed (Debian: apt-get install postgresql)"

# PostgreSQL refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then
        setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    else
        "$@"
    fi
}

cd "$dir"
case $action in
start)
    [ "$(id -u)" != 0 ] || chown nobody "$dir"
    as_owner test -w "$dir" || fail "the server's user cannot reach $dir"
    if [ ! -d data ]; then
        as_owner initdb --pgdata data --username postgres --auth trust --encoding UTF8 --locale C --no-sync >/dev/null
        printf '%s\n' 'host all postgres all trust' 'host all all all md5' 'local all all md5' >data/pg_hba.conf
    fi
    options=
    for option; do
        options="$options '$(printf '%s' "$option" | sed "s/'/'\\\\''/g")'"
    done
    # Binding is the only sure test of a free port. These lie below the range that the kernel hands out.
    for _ in 1 2 3 4 5 6 7 8; do
        port=$(cat port 2>/dev/null || echo $((20000 + $(od -An -N2 -tu2 /dev/urandom) % 10000)))
        if as_owner pg_ctl start --pgdata "$dir/data" --log "$dir/log" --wait --silent \
            -o "-h 127.0.0.1 -p $port -k '$dir' -c timezone=UTC$options" >/dev/null 2>&1; then
            echo "$port" | tee port
            exit
        fi
    done
    fail "PostgreSQL did not start: $(tail -n 5 "$dir/log")"
    ;;
stop)
    as_owner pg_ctl stop --pgdata "$dir/data" --mode immediate --wait --silent
    ;;
*)
    fail "unknown action \"$action\": use start or stop"
    ;;
esac
