#!/usr/bin/env bash
# Makes the tests' certificates in a folder, each as NAME.pem and NAME.key, with OpenSSL as an operator would.
set -euo pipefail
cd "${1:?usage: certificates.sh DIR}"
umask 077

# NAME ISSUER COMMON-NAME DAYS EXTENSION
issue() {
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$1.key" -subj "/O=Keyway/CN=$3" 2>/dev/null |
        openssl x509 -req -CA "$2.pem" -CAkey "$2.key" -days "$4" -extfile <(echo "$5") -out "$1.pem" 2>/dev/null
}

for authority in ca stranger; do
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $authority.key -out $authority.pem \
        -subj "/CN=$authority" -addext subjectAltName=IP:127.0.0.1 2>/dev/null
done
issue branch ca branch 30 basicConstraints=critical,CA:true
issue node branch node 30 subjectAltName=DNS:localhost,IP:127.0.0.1
cat branch.pem >>node.pem
issue elsewhere ca elsewhere 30 subjectAltName=DNS:keyway.test
issue expired ca expired -1 subjectAltName=IP:127.0.0.1
issue admin ca admin 30 extendedKeyUsage=clientAuth
issue nobody ca nobody 30 extendedKeyUsage=clientAuth
issue lapsed ca admin -1 extendedKeyUsage=clientAuth
issue forged stranger admin 30 extendedKeyUsage=clientAuth
