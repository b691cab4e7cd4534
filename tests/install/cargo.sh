#!/usr/bin/env bash
# cargo.sh git|package: `cargo install` gives the program, and a new Cargo project queries it through the crate.
# The first takes the last commit by its git URL, and the second the files of `cargo package`.
# shellcheck source=tests/install/user.sh
. "$(dirname "$0")/user.sh"

# Cargo would take what it built of another commit for this one.
cargo clean --quiet --locked --workspace --manifest-path "$repository/Cargo.toml"

# A package has no profiles. With the workspace's, both ways share one build of the dependencies.
mkdir .cargo
sed -n '/^\[profile/,$p' "$repository/Cargo.toml" >.cargo/config.toml

case $1 in
git)
    node_source=(--git "file://$repository" keyway-node)
    client_source=(--git "file://$repository" keyway)
    ;;
package)
    rm -rf "$CARGO_TARGET_DIR/package"
    cargo package --quiet --manifest-path "$repository/Cargo.toml" --workspace --exclude keyway-tests --locked \
        --no-verify --allow-dirty
    # The patches stand in for a registry that has the packages.
    echo '[patch.crates-io]' >>.cargo/config.toml
    for package in "$CARGO_TARGET_DIR"/package/*.crate; do
        name=$(basename "${package%-*}")
        mkdir "$name"
        tar --extract --touch --strip-components 1 --file "$package" --directory "$name"
        test -s "$name/LICENSE"
        echo "$name.path = '$name'" >>.cargo/config.toml
    done
    node_source=(--path keyway-node)
    client_source=(--path ../keyway)
    ;;
esac

cargo install --debug --locked --root installed "${node_source[@]}"
serve installed/bin/keyway
shows import curl --silent --fail "http://$address/dashboard/main.js"

cargo new --quiet --vcs none cities
cd cities
cargo add --quiet "${client_source[@]}"
example rust.md rust | sed "s/127.0.0.1:4412/$address/" >src/main.rs
shows Kabul cargo run
echo "cargo: 1 passed, 0 failed"
