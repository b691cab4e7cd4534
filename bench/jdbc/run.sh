#!/usr/bin/env bash
# run.sh JAR [WORD...]: times the JDBC driver against the servers of ../servers.sh. Words pick workloads by name.
# MAIN=Live times live tables instead. run.sh --compile only compiles.
set -euo pipefail
here=$(dirname "$0")
jar=$1
shift
build=${KEYWAY_CACHE:-$HOME/.cache/keyway}/bench-jdbc
if [ ! "$build/peers" -nt "$here/pom.xml" ]; then
    rm -rf "$build/peers"
    mvn -q -B -f "$here/pom.xml" dependency:copy-dependencies -DoutputDirectory="$build/peers" >&2
fi
javac -Xlint:all,-path -Werror -cp "$build/peers/*" -d "$build/classes" "$here"/*.java
[ "$jar" != --compile ] || exit 0
exec java -cp "$build/classes:$jar:$build/peers/*" "${MAIN:-Benchmark}" "$@"
