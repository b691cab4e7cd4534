# shellcheck shell=bash
# Sourced from the repository's root: puts a Python with the pinned packages first on PATH.

cache=${KEYWAY_CACHE:-$HOME/.cache/keyway}
environment=$cache/odbc-python
if ! cmp -s tests/odbc/requirements.txt "$environment/requirements.txt"; then
    python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check -r tests/odbc/requirements.txt >&2
    cp tests/odbc/requirements.txt "$environment"
fi
export PATH=$environment/bin:$PATH PYTHONDONTWRITEBYTECODE=1
