#!/usr/bin/env bash
# Starts a node, deploys the world tablespace and queries it from Java. `make demo` builds dist/ and runs this.
set -euo pipefail
cd "$(dirname "$0")/../.."

data=$(mktemp -d)
export KEYWAY_PASSWORD
KEYWAY_PASSWORD=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
mkfifo "$data/ready"
KEYWAY_ADMIN_PASSWORD=$KEYWAY_PASSWORD dist/bin/keyway serve --data-dir "$data/node" --listen 127.0.0.1:0 \
    >"$data/ready" 2>"$data/log" &
node=$!
trap 'kill $node; wait $node; rm -rf "$data"' EXIT
read -r ready <"$data/ready" || { cat "$data/log" >&2 && exit 1; }
address=${ready##* }

printf '\n%s\n\n' "$ready"
dist/bin/keyway deploy examples/world/world.toml --url "keyway://$address"
echo
java -cp dist/lib/keyway-jdbc.jar examples/world/Demo.java "jdbc:keyway://$address/world"

cat <<'TEXT'

The demo's node has stopped. To keep exploring, start one of your own:

    dist/bin/keyway serve --data-dir data &
    KEYWAY_PASSWORD=$(cat data/admin-password) dist/bin/keyway deploy examples/world/world.toml
    dist/bin/keyway sql keyway://127.0.0.1:4412/world

Java programs reach it at jdbc:keyway://127.0.0.1:4412/world, with dist/lib/keyway-jdbc.jar on their class path.
TEXT
