#!/usr/bin/env bash
# The benchmark; `make bench` builds what it needs and calls it. Without a part, it runs them all.
#   run.sh jdbc|odbc [WORD…]   one driver beside its peers. Words pick workloads
#   run.sh varied [WORD…]      keyed queries on tables of many kinds, through every interface
#   run.sh features [WORD…]    each source and feature through every interface. The word `small` is for a trial
#   run.sh growth              ten times the rows, little memory, a cold cache
#   run.sh bulk [WORD…]        TPC-H, deploys, Arrow batches and a start
#   run.sh live                live tables beside postgres_fdw and connector-x
#   run.sh PART [small]        one of those that `keyway-bench` runs alone, listed below
#   run.sh serve               starts the servers, prints their addresses as variables, and waits
set -euo pipefail
cd "$(dirname "$0")/.."
programs=${KEYWAY_PROGRAMS:?set it to the folder that holds keyway and keyway-bench, or run make bench}
alone=(cluster load soak tls mqtt web mongodb search spatial flight)

if [ $# = 0 ]; then
    for part in jdbc odbc varied features growth bulk live "${alone[@]}"; do
        printf '\n## %s\n' "$part"
        bench/run.sh "$part"
    done
    exit
fi
part=$1
shift
# The nodes' logs would bury the figures.
[[ " ${alone[*]} " != *" $part "* ]] || exec "$programs/keyway-bench" "$part" "$@" 2> >(grep -v '^node: ' >&2)
[ "$part" != live ] || exec bench/live/run.sh "$programs"

# shellcheck source=bench/servers.sh
. bench/servers.sh
# shellcheck source=tests/python.sh
. tests/python.sh
export PYTHONPATH=$PWD/bench
export ODBC_CLIENT=$work/odbc-client ODBC_DRIVER=$PWD/dist/lib/libkeyway_odbc.so ODBCSYSINI=$work ODBCINI=$work/odbc.ini
cc -O3 -Wall -Wextra -Werror -pthread -o "$ODBC_CLIENT" bench/odbc/client.c -lodbc -lz

echo "Loading Keyway, PostgreSQL and MariaDB" >&2
case $part in
jdbc)
    start_servers "$programs"
    bench/jdbc/run.sh dist/lib/keyway-jdbc.jar "$@"
    ;;
odbc)
    start_servers "$programs"
    python bench/odbc/compare.py "$@"
    ;;
varied | features | growth)
    start_empty_servers "$programs"
    python "bench/varied/$part.py" "$@"
    ;;
bulk)
    start_empty_servers "$programs" nation region part supplier partsupp lineitem
    python bench/bulk/compare.py "$@"
    ;;
serve)
    start_servers "$programs"
    declare -px | grep -E ' (KEYWAY_|POSTGRES_|MARIADB_|ECHO_|ODBC|BENCH_)'
    wait
    ;;
*)
    echo "there is no part $part: see $0" >&2
    exit 2
    ;;
esac
