#!/usr/bin/env bash
# Lints and type-checks the dashboard, then drives it in headless Chromium against real nodes.
#   run.sh KEYWAY [ARGUMENTS OF node --test]
set -euo pipefail
KEYWAY_PROGRAM=$(realpath "${1:?usage: run.sh KEYWAY}")
shift
cd "$(dirname "$0")"

if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' || ! command -v npm >/dev/null; then
    echo "The dashboard's tests need Node.js 20 or later, with npm: see https://nodejs.org" >&2
    exit 1
fi
if ! cmp -s package-lock.json node_modules/installed.json; then
    npm ci --silent --ignore-scripts
    cp package-lock.json node_modules/installed.json
fi
PATH=$PWD/node_modules/.bin:$PATH

(cd ../.. && biome ci --error-on-warnings)
tsc
KEYWAY_CHROMIUM=${KEYWAY_CHROMIUM:-$(command -v chromium)}
export KEYWAY_PROGRAM KEYWAY_CHROMIUM
node --test --test-reporter spec "$@" main.js
