#!/usr/bin/env bash
# Unpacks the archive of `make archive` as docs/install.md does, and uses each thing in it.
# shellcheck source=tests/install/user.sh
. "$(dirname "$0")/user.sh"

mkdir local home
tar --extract --file "$(archive)" --strip-components 1 --no-overwrite-dir --directory local
"$repository/tests/tutorial.sh" local

for library in datafusion rustls jni 'Apache License' 'Permission is hereby granted'; do
    shows "$library" cat local/share/doc/keyway/THIRD-PARTY-LICENSES
done
cmp "$repository/LICENSE" local/share/doc/keyway/LICENSE
shows META-INF/LICENSE jar --list --file local/lib/keyway-jdbc.jar
shows META-INF/THIRD-PARTY-LICENSES jar --list --file local/lib/keyway-jdbc.jar

completed() (
    # shellcheck source=/dev/null
    . local/share/bash-completion/completions/keyway
    COMP_WORDS=(keyway serve --data) COMP_CWORD=2
    _keyway keyway --data serve
    echo "${COMPREPLY[@]}"
)
shows --data-dir completed
shows '#compdef keyway' cat local/share/zsh/site-functions/_keyway
shows 'complete -c keyway' cat local/share/fish/vendor_completions.d/keyway.fish

# A line that systemd does not know is only a warning, so it must say nothing.
sed "s|/usr/local|$work/local|" local/lib/systemd/system/keyway.service >keyway.service
systemd-analyze verify ./keyway.service 2>&1 | diff /dev/null -

serve local/bin/keyway
export HOME=$work/home ODBCINI=$work/home/.odbc.ini
local/bin/keyway odbc install --dsn world --url "keyway://$address/world" >/dev/null
shows Kabul isql -b world <<<"key=AFG; SELECT name FROM city"
echo "archive: 1 passed, 0 failed"
