# shellcheck shell=bash
# For the demos to source: starts a node, which stops when they end, and sets `ready`, `address` and the password.
# The program is `program`, if that is set.

data=$(mktemp -d)
export KEYWAY_PASSWORD
KEYWAY_PASSWORD=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
mkfifo "$data/ready"
KEYWAY_ADMIN_PASSWORD=$KEYWAY_PASSWORD "${program:-dist/bin/keyway}" serve --data-dir "$data/node" \
    --listen 127.0.0.1:0 >"$data/ready" 2>"$data/log" &
node=$!
trap 'kill $node; wait $node; rm -rf "$data"' EXIT
read -r ready <"$data/ready" || { cat "$data/log" >&2 && exit 1; }
export address=${ready##* }
