#!/usr/bin/env bash
# run.sh [SECONDS [TARGET…]]: runs fuzz targets side by side, by default all of them for ten minutes.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || mapfile -t targets < <(ls seeds)

# Instrumented code shares nothing with the workspace's build.
cache=${KEYWAY_CACHE:-$HOME/.cache/keyway}/fuzz
export CARGO_TARGET_DIR=$cache/target PATH=$PATH:$cache/bin
command -v cargo-fuzz >/dev/null || cargo install --quiet --locked --debug --root "$cache" cargo-fuzz@0.13.2
cargo fuzz build --fuzz-dir . --sanitizer none --codegen-units 16

programs=$CARGO_TARGET_DIR/$(rustc --print host-tuple)/release
runs=()
for target in "${targets[@]}"; do
    mkdir -p "$cache/corpus/$target"
    # The parser of SQL recurses, and the node gives it a deep stack too.
    (ulimit -s 65536 && exec "$programs/$target" -max_total_time="$seconds" -timeout=30 -print_final_stats=1 \
        -artifact_prefix="$cache/$target-" "$cache/corpus/$target" "seeds/$target") 2>"$cache/$target.log" &
    runs+=($!)
done
status=0
for place in "${!targets[@]}"; do
    log=$cache/${targets[place]}.log
    if wait "${runs[place]}"; then
        echo "${targets[place]}: clean after $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") executions"
    else
        echo "${targets[place]}: FAILED; see $log"
        status=1
    fi
done
exit $status
