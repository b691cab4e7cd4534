#!/usr/bin/env bash
# Starts a node, deploys the world tablespace and queries it from Java. `make demo` builds dist/ and runs this.
set -euo pipefail
cd "$(dirname "$0")/../.."

source examples/node.sh

printf '\n%s\n\n' "$ready"
dist/bin/keyway deploy examples/world/world.toml --url "keyway://$address"
echo
# With no locale set, Java prints a question mark for each letter beyond ASCII.
LC_ALL=C.UTF-8 java -cp dist/lib/keyway-jdbc.jar examples/world/Demo.java "jdbc:keyway://$address/world"

cat <<'TEXT'

The demo's node has stopped. To keep exploring, start one of your own:

    dist/bin/keyway serve --data-dir data

and in a second terminal:

    KEYWAY_PASSWORD=$(cat data/admin-password) dist/bin/keyway deploy examples/world/world.toml
    dist/bin/keyway sql keyway://127.0.0.1:4412/world

Java programs reach it at jdbc:keyway://127.0.0.1:4412/world, with dist/lib/keyway-jdbc.jar on their class path.
TEXT
