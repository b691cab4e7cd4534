# shellcheck shell=bash
# Sourced by each check: moves to an empty folder outside the checkout, as a new user would start in.
set -euo pipefail

repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=${KEYWAY_CACHE:-$HOME/.cache/keyway}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/install/target}
work=$cache/install/work/$(basename "$0" .sh)
rm -rf "$work"
mkdir -p "$work"
cd "$work"

# shows TEXT COMMAND...: the command succeeds, and prints the text.
shows() {
    local output
    output=$("${@:2}") && grep -qF -- "$1" <<<"$output" && return
    printf '%s does not show "%s":\n%s\n' "${*:2}" "$1" "$output" >&2
    exit 1
}

# example PAGE LANGUAGE: the first block of that language in a page of the manual.
example() {
    awk -v fence="^\`\`\`$2(,|\$)" 'inside && /^```/ { exit } inside; $0 ~ fence { inside = 1 }' "$repository/docs/$1"
}

# serve PROGRAM: runs a node of that program, with the sample tablespace, until the check ends.
serve() {
    program=$1
    # shellcheck source=examples/node.sh
    . "$repository/examples/node.sh"
    cp -r "$repository/examples/world" .
    "$program" deploy world/world.toml --url "keyway://$address" >/dev/null
    shows Kabul "$program" sql "keyway://$address/world" -c "key=AFG; SELECT name FROM city"
}

# The path of what `make archive` made last.
archive() {
    # shellcheck disable=SC2012 # The names are plain.
    ls -t "$repository"/dist/keyway-*.tar.gz | head -n 1
}
