#!/usr/bin/env bash
# Lints the ODBC tests, examples and benchmark, then drives real clients through unixODBC against a real node.
#   run.sh KEYWAY LIBRARY [ARGUMENTS OF PYTEST]
set -euo pipefail
usage='usage: run.sh KEYWAY LIBRARY'
KEYWAY_PROGRAM=$(realpath "${1:?$usage}") KEYWAY_LIBRARY=$(realpath "${2:?$usage}")
shift 2
cd "$(dirname "$0")/../.."
# shellcheck source=tests/python.sh
. tests/python.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export KEYWAY_PROGRAM KEYWAY_LIBRARY ODBCSYSINI=$work ODBCINI=$work/user.ini LC_ALL=C.UTF-8
export CARGO_TARGET_DIR=$cache/odbc-api PYTHONPATH=examples/sqlalchemy

ruff check --no-cache --quiet .
ruff format --no-cache --quiet --check .
mypy --strict --cache-dir "$cache/mypy" examples/sqlalchemy examples/connectors release scripts
# One by one, as several have a compare.py.
for part in bench/{bulk,live,odbc,varied,connector.py}; do
    MYPYPATH=bench mypy --strict --ignore-missing-imports --cache-dir "$cache/mypy-bench" "$part"
done
cc -fsyntax-only -Wall -Wextra -Werror bench/odbc/client.c
cargo fmt --check --manifest-path tests/odbc/odbc-api/Cargo.toml
cargo clippy --quiet --locked --all-targets --manifest-path tests/odbc/odbc-api/Cargo.toml -- -D warnings

pytest -q -p no:cacheprovider -W error --basetemp "$work/tests" tests/odbc "$@"
