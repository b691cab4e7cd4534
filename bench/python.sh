# shellcheck shell=bash
# Sourced from the repository's root: puts a Python with the benchmark's packages and modules first on PATH.

# shellcheck source=tests/odbc/python.sh
. tests/odbc/python.sh
pip install --quiet --disable-pip-version-check -r bench/requirements.txt >&2
export PYTHONPATH=$PWD/bench
