#!/usr/bin/env bash
# The benchmark; `make bench` builds what it needs and calls it.
#   run.sh                   runs every part
#   run.sh jdbc|odbc         times one driver beside its peers
#   run.sh cluster [small]   measures clusters of 3, 10 and 50 nodes, or a few small ones
#   run.sh load [small]      times keyed queries beside scans, and weighs idle connections
#   run.sh soak [small]      looks for leaks in ten minutes of mixed load, or in 20 seconds
#   run.sh live              times live tables beside postgres_fdw and connector-x
#   run.sh mqtt [small]      times the storing of messages beside mosquitto_sub, and windows
#   run.sh serve             starts the servers, prints their addresses as variables, and waits
set -euo pipefail
cd "$(dirname "$0")/.."
programs=${KEYWAY_PROGRAMS:?set it to the folder that holds keyway and keyway-bench, or run make bench}

if [ "${1:-cluster}" = cluster ]; then
    echo "Measuring clusters" >&2
    # The nodes' logs would bury the figures.
    "$programs/keyway-bench" cluster "${@:2}" 2> >(grep -v '^node: ' >&2)
    [ $# = 0 ] || exit 0
fi

for part in load soak; do
    [ "${1:-$part}" = $part ] || continue
    echo "Measuring a node: $part" >&2
    "$programs/keyway-bench" $part "${@:2}" 2> >(grep -v '^node: ' >&2)
    [ $# = 0 ] || exit 0
done

if [ "${1:-live}" = live ]; then
    bench/live/run.sh "$programs"
    [ $# = 0 ] || exit 0
fi

# shellcheck source=bench/servers.sh
. bench/servers.sh
echo "Loading TPC-H scale 1 into Keyway, PostgreSQL and MariaDB" >&2
start_servers "$programs"

if [ "${1:-}" = serve ]; then
    for name in KEYWAY_ADDRESS KEYWAY_PASSWORD POSTGRES_PORT MARIADB_PORT ECHO_PORT; do
        echo "export $name=${!name}"
    done
    wait
fi
[ "${1:-jdbc}" != jdbc ] || bench/jdbc/run.sh dist/lib/keyway-jdbc.jar
[ "${1:-odbc}" != odbc ] || bench/odbc/run.sh "$PWD/dist/lib/libkeyway_odbc.so"
