#!/usr/bin/env bash
# Times live tables beside postgres_fdw and connector-x, all over the same PostgreSQL shards.
#   run.sh PROGRAMS [serve]    PROGRAMS holds keyway and keyway-bench; `serve` prints the addresses and waits
set -euo pipefail
programs=$(realpath "${1:?usage: run.sh PROGRAMS [serve]}")
cd "$(dirname "$0")/../.."
# shellcheck source=bench/servers.sh
. bench/servers.sh
# shellcheck source=bench/live/load.sh
. bench/live/load.sh
# shellcheck source=tests/python.sh
. tests/python.sh
export PYTHONPATH=$PWD/bench

echo "Loading TPC-H scale 1 into shards of PostgreSQL, and MariaDB" >&2
"$programs/keyway-bench" data "$work" lineitem
load_sources
start_keyway "$programs/keyway" "$work/live.toml"

if [ "${2:-}" = serve ]; then
    for name in KEYWAY_ADDRESS KEYWAY_PASSWORD POSTGRES_PORT MARIADB_PORT work; do
        echo "export $name=${!name}"
    done
    wait
fi
MAIN=Live bench/jdbc/run.sh dist/lib/keyway-jdbc.jar
echo
KEYWAY_PROGRAMS=$programs python bench/live/compare.py
