# shellcheck shell=bash
# Sourced from the repository's root: puts a Python with the pinned packages, and no others, first on PATH.
# The benchmark's are among them, as the type checker's verdict depends on what is installed.

cache=${KEYWAY_CACHE:-$HOME/.cache/keyway}
environment=$cache/python
mkdir -p "$cache"
{
    # Tests that run side by side each source this.
    flock 9
    if ! cmp -s tests/requirements.txt "$environment/requirements.txt"; then
        python3 -m venv --clear "$environment"
        "$environment/bin/pip" install --quiet --disable-pip-version-check -r tests/requirements.txt >&2 || exit
        cp tests/requirements.txt "$environment"
    fi
} 9>"$environment.lock"
export PATH=$environment/bin:$PATH PYTHONDONTWRITEBYTECODE=1
