#!/usr/bin/env bash
# Cross-builds the ODBC driver for Windows, packs it with the jar of `make dist`, and tests it under Wine.
# shellcheck source=tests/install/user.sh
. "$(dirname "$0")/user.sh"

target=x86_64-pc-windows-gnu
build=(cargo rustc --locked --manifest-path "$repository/Cargo.toml" --package keyway-odbc --target "$target")
if [ -d "$(rustc --print target-libdir --target $target)" ]; then
    "${build[@]}"
else
    # Without `rustup target add`, the standard library and its start-up objects are built from source.
    release=$(rustc --version | cut -d ' ' -f 2)
    sources=$cache/rust-src
    compgen -G "$sources/conda-meta/rust-src-$release-*" >/dev/null ||
        micromamba create --quiet --yes --prefix "$sources" --override-channels -c conda-forge "rust-src=$release"
    library=$sources/lib/rustlib/src/rust/library
    export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library
    for object in rsbegin rsend; do
        rustc --target $target --emit obj -o $object.o "$library/rtstartup/$object.rs"
    done
    "${build[@]}" -Z build-std=std,panic_unwind -- -L "$work"
fi

install -D -t built/lib "$CARGO_TARGET_DIR/$target/debug/keyway_odbc.dll" "$repository/dist/lib/keyway-jdbc.jar"
python3 -m zipfile --extract "$("$repository/release/archive.sh" built windows-x86_64)" .
mv keyway-* 'Keyway (x64)'

export WINEPREFIX=$work/wine WINEDEBUG=-all ODBCSYSINI=$work ODBCINI=$work/user.ini KEYWAY_WINDOWS="$work/Keyway (x64)"
export KEYWAY_PROGRAM=$repository/dist/bin/keyway KEYWAY_LIBRARY=$repository/dist/lib/libkeyway_odbc.so
cd "$repository"
# shellcheck source=tests/python.sh
. tests/python.sh
pytest -q -p no:cacheprovider -W error --basetemp "$work/tests" tests/odbc/windows_dll.py
