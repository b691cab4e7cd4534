#!/bin/sh
# A private MariaDB, for tests and for the benchmark.
#   mariadb.sh start DIR [mariadbd options...]   starts the server in DIR, made if need be, and prints its port
#   mariadb.sh stop DIR
# The server keeps its port, listens on 127.0.0.1 and DIR/socket, and asks the user "root" for no password.
set -eu

fail() {
    echo "mariadb.sh: $1" >&2
    exit 1
}

[ $# -ge 2 ] || fail "usage: mariadb.sh start DIR [mariadbd options...] | stop DIR"
action=$1
mkdir -p "$2"
dir=$(cd "$2" && pwd)
shift 2

PATH=$PATH:/usr/sbin
command -v mariadbd >/dev/null || fail "MariaDB's server is not installed (Debian: apt-get install mariadb-server)"

# A process that has ended stays listed until it is reaped.
runs() {
    grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"
}

cd "$dir"
case $action in
start)
    set -- --datadir="$dir/data" --tmpdir="$dir" --user="$(id -un)" --innodb-log-file-size=16M "$@"
    [ -d data ] || mariadb-install-db --no-defaults --datadir="$dir/data" --tmpdir="$dir" --user="$(id -un)" \
        --innodb-log-file-size=16M --auth-root-authentication-method=normal --skip-test-db >log 2>&1 ||
        fail "MariaDB was not set up: $(tail -n 5 log)"
    # Binding is the only sure test of a free port. These lie below the range that the kernel hands out.
    for _ in 1 2 3 4 5 6 7 8; do
        port=$(cat port 2>/dev/null || echo $((10000 + $(od -An -N2 -tu2 /dev/urandom) % 10000)))
        mariadbd --no-defaults --socket="$dir/socket" --bind-address=127.0.0.1 --port="$port" --skip-name-resolve \
            "$@" >>log 2>&1 </dev/null &
        echo $! >pid
        while runs $!; do
            if mariadb-admin --no-defaults --socket="$dir/socket" --user=root ping >/dev/null 2>&1; then
                echo "$port" | tee port
                exit
            fi
            sleep 0.1
        done
        rm pid
    done
    fail "MariaDB did not start: $(tail -n 5 log)"
    ;;
stop)
    pid=$(cat pid)
    rm pid
    kill -KILL "$pid"
    while runs "$pid"; do sleep 0.02; done
    ;;
*)
    fail "unknown action \"$action\": use start or stop"
    ;;
esac
