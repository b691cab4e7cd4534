#!/bin/sh
# conda.sh PROGRAM PACKAGE VERSION: prints the path of a server's program. If that is not on the PATH, it first installs
# the package from conda-forge, in this version or a later one, and otherwise says how.
set -eu

cache=${KEYWAY_CACHE:-$HOME/.cache/keyway}
PATH=$PATH:$cache/$2/bin
mkdir -p "$cache"
exec 9>"$cache/$2.lock"
flock 9
! command -v "$1" || exit 0
for installer in micromamba mamba conda; do
    if command -v $installer >/dev/null; then
        $installer create --quiet --yes --prefix "$cache/$2" --override-channels -c conda-forge "$2>=$3" >&2
        command -v "$1"
        exit
    fi
done
echo "Put $2 $3 or later ($1) on the PATH first, or micromamba, which then fetches it." >&2
exit 1
