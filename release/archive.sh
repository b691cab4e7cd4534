#!/usr/bin/env bash
# archive.sh BUILT PLATFORM [PROGRAM]: packs a folder such as dist/ for release, into that folder, and prints the path.
# PROGRAM prints the completions, if this machine cannot run the folder's own.
set -euo pipefail
usage='usage: archive.sh BUILT PLATFORM [PROGRAM]'
built=$(realpath "${1:?$usage}") platform=${2:?$usage}
program=${3:+$(realpath "$3")}
cd "$(dirname "$0")/.."

name=keyway-$(cargo pkgid keyway-node | sed 's/.*@//')-$platform
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022
root=$stage/$name manual=$stage/$name/share/doc/keyway

install -D -m 644 -t "$root/lib" "$built"/lib/keyway-jdbc.jar "$built"/lib/*keyway_odbc.*
install -D -m 644 -t "$manual" LICENSE README.md CHANGELOG.md
cp -r docs examples "$manual"
python3 release/licences.py keyway-node keyway-jni keyway-odbc >"$manual/THIRD-PARTY-LICENSES"

# Windows has the drivers only.
if [[ $platform = windows-* ]]; then
    cp release/install-odbc.cmd "$root"
    python3 -m zipfile --create "$built/$name.zip" "$root"
    echo "$built/$name.zip"
    exit
fi

install -D -t "$root/bin" "$built/bin/keyway"
completions() {
    "${program:-$root/bin/keyway}" completions "$1" | install -D -m 644 /dev/stdin "$root/share/$2"
}
completions bash bash-completion/completions/keyway
completions zsh zsh/site-functions/_keyway
completions fish fish/vendor_completions.d/keyway.fish
[[ $platform != linux-* ]] || install -D -m 644 -t "$root/lib/systemd/system" release/keyway.service

tar --create --gzip --owner 0 --group 0 --sort name --file "$built/$name.tar.gz" --directory "$stage" "$name"
echo "$built/$name.tar.gz"
