#!/usr/bin/env bash
# tutorial.sh INSTALLED: follows docs/tutorial.md with the program and the jar in that folder, such as dist/.
# Each command must print just what the page shows. Only the port and the sizes of files may differ.
set -euo pipefail
installed=$(realpath "${1:?usage: tutorial.sh INSTALLED}")
page=$(realpath "$(dirname "$0")/../docs/tutorial.md")
unset KEYWAY_ADMIN_PASSWORD KEYWAY_PASSWORD KEYWAY_TOKEN KEYWAY_USER

work=$(mktemp -d)
cd "$work"
mkfifo ready
"$installed/bin/keyway" serve --data-dir data --listen 127.0.0.1:0 >ready 2>log &
node=$!
trap 'kill $node; wait $node; rm -rf "$work"' EXIT
read -r line <ready || { cat log >&2 && exit 1; }
address=${line##* }

# The page leaves the address to its default, so a script stands in for the program.
mkdir bin
ln -s "$installed/lib" lib
cat >bin/keyway <<'TEXT'
#!/bin/sh
[ "$1" = sql ] || set -- "$@" --url "keyway://$address"
exec "$installed/bin/keyway" "$@"
TEXT
chmod +x bin/keyway
export address installed PATH=$work/bin:$PATH

block=
while IFS= read -r -u 3 line; do
    case $block:$line in
    *:'```'*) block=${line#'```'} ;;
    console:'$ '*)
        printf '%s\n' "$line" | tee --append shown >>printed
        eval "${line#'$ '}" >>printed || echo "(status $?)" >>printed
        ;;
    console:*) printf '%s\n' "$line" >>shown ;;
    *) [[ $block != *' '* ]] || printf '%s\n' "$line" >>"${block#* }" ;;
    esac
done 3< <(sed "s/127.0.0.1:4412/$address/" "$page")

sed -i -E 's/ +([0-9.]+ KiB|size) / SIZE /' shown printed
diff --unified shown printed
echo "tutorial: $(grep -c '^\$ ' shown) passed, 0 failed"
