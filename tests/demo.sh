#!/usr/bin/env bash
# The demo finds Afghanistan's cities, shows the routes, and says how to go on.
set -euo pipefail
cd "$(dirname "$0")/.."

javac -Xlint:all -Werror -d "$(mktemp -d)" examples/world/Demo.java
output=$(examples/world/demo.sh)
for expected in "country_code = 'AFG'" Herāt "one key (country_code)" "key=AFG;" "the key prefix" "keep exploring"; do
    grep -qF -- "$expected" <<<"$output" || { printf 'The demo does not show "%s":\n%s\n' "$expected" "$output" && exit 1; }
done
output=$(examples/federation/demo.sh)
for expected in "shard1:orders" "one key (customer_id)" "GROUP BY" "targets.xlsx" "Lagos"; do
    grep -qF -- "$expected" <<<"$output" || { printf 'The federation does not show "%s":\n%s\n' "$expected" "$output" && exit 1; }
done
echo "demo: 2 passed, 0 failed"
