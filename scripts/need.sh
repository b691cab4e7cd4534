#!/bin/sh
# need.sh [LIST...]: makes sure of the build's tools, and of the Debian packages that the files list. It installs
# them where it may, and otherwise says what to install.
set -eu

if ! command -v cargo >/dev/null; then
    echo "Keyway needs Rust 1.95 or later, with clippy and rustfmt: see https://rustup.rs" >&2
    exit 1
fi

missing=
command -v cc >/dev/null || missing="$missing build-essential"
command -v javac >/dev/null || missing="$missing default-jdk-headless"
command -v python3 >/dev/null || missing="$missing python3"
command -v mvn >/dev/null || missing="$missing maven"
listed=$(sed 's/#.*//' "$@" /dev/null)

if ! command -v dpkg-query >/dev/null; then
    # shellcheck disable=SC2086 # One name a word.
    [ -z "$missing$listed" ] || echo "This is not Debian, so see that you have what it calls:" $missing $listed >&2
    [ -z "$missing" ]
    exit
fi

for package in $listed; do
    [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends$missing"
if [ "$(id -u)" = 0 ]; then
    sh -c "$install"
else
    echo "Install these first: sudo apt-get install$missing" >&2
    exit 1
fi
