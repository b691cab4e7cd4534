#!/usr/bin/env bash
# Starts a node, and queries SQLite shards, CSV files and a spreadsheet as live tables. Run `make dist` first.
set -euo pipefail
cd "$(dirname "$0")/../.."
source examples/node.sh

show() {
    printf '\n-- %s\n%s\n' "$1" "$2"
    dist/bin/keyway sql "keyway://$address/shop" -c "$2"
}

dist/bin/keyway check examples/federation/shop.toml
echo
dist/bin/keyway deploy examples/federation/shop.toml --url "keyway://$address"
show "One customer's orders, and where each lies" "key=7; SELECT * FROM orders_p ORDER BY id"
show "This year's touch one shard" "EXPLAIN ROUTE SELECT * FROM orders WHERE customer_id = 7 AND year = 2026"
show "Each shard counts its own rows" "EXPLAIN SELECT city, count(*) FROM customer GROUP BY city"
show "All sources in one query" "SELECT c.city, sum(o.total) AS sold, t.target
FROM orders o JOIN customer c ON c.id = o.customer_id JOIN target t ON t.city = c.city
GROUP BY c.city, t.target ORDER BY c.city"
