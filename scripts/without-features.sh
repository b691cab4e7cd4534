#!/usr/bin/env bash
# Runs rustc on a server crate as if its Cargo features were off. Turning them off in Cargo would also change the
# features of DataFusion's dependencies, and build all of those again.
#   RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/without-features.sh cargo check --workspace --bin keyway
set -euo pipefail
[[ ${CARGO_MANIFEST_DIR:-} = */server/* ]] || exec "$@"

optional=" $(sed -n 's/ = .*optional = true.*//p' "$CARGO_MANIFEST_DIR/Cargo.toml" | tr '\n-' ' _')"
kept=()
while [ $# -gt 0 ]; do
    next=${2:-}
    if [[ $1 = --cfg && $next = feature=* || $1 = --extern && $optional = *" ${next%%=*} "* ]]; then
        shift 2
    else
        kept+=("$1")
        shift
    fi
done
exec "${kept[@]}" -D warnings
