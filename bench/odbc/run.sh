#!/usr/bin/env bash
# Times the ODBC driver beside psqlODBC and MariaDB Connector/ODBC: run.sh LIBRARY
# It needs the servers and variables of `bench/run.sh serve`.
set -euo pipefail
library=$(realpath "${1:?usage: run.sh LIBRARY}")
cd "$(dirname "$0")/../.."
# shellcheck source=tests/odbc/python.sh
. tests/odbc/python.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cc -O3 -Wall -Wextra -Werror -pthread -o "$work/client" bench/odbc/client.c -lodbc
ODBCSYSINI=$work ODBCINI=$work/odbc.ini python bench/odbc/compare.py "$library" "$work/client"
