#!/bin/sh
# mongodb.sh: makes sure of MongoDB. It installs it where it can, and otherwise says so.
# mongodb.sh FOLDER PORT: also runs it on loopback, with logins required, until standard input ends.
set -eu

mongod=$("$(dirname "$0")/conda.sh" mongod mongodb 7)
[ $# -gt 0 ] || exit 0

"$mongod" --dbpath "$1" --port "$2" --bind_ip 127.0.0.1 --nounixsocket --auth --wiredTigerCacheSizeGB 1 \
    --setParameter diagnosticDataCollectionEnabled=false >"$1/log" 2>&1 &
server=$!
cat >/dev/null
kill -9 $server || true
wait $server 2>/dev/null || true
rm -rf "$1"
