#!/bin/sh
# s3.sh: makes sure of SeaweedFS, the tests' S3-compatible server. It installs it where it can, and otherwise says so.
# s3.sh FOLDER PORT×8: also runs it on loopback, with the keys in FOLDER/keys.json, until standard input ends. The
# first port is that of S3, and the second takes files without a signature.
set -eu

weed=$("$(dirname "$0")/conda.sh" weed seaweedfs 4.18)
[ $# -gt 0 ] || exit 0

folder=$1
cd "$folder"
env -i "$weed" server -dir=. -ip=127.0.0.1 -master.telemetry=false -master.peers=none \
    -s3 -s3.config=keys.json -s3.port="$2" -filer.port="$3" -master.port="$4" -volume.port="$5" -s3.port.iceberg=0 \
    -s3.port.grpc="$6" -filer.port.grpc="$7" -master.port.grpc="$8" -volume.port.grpc="$9" \
    -filer.localSocket=filer.sock -s3.localSocket=s3.sock \
    -master.volumeSizeLimitMB=256 -volume.max=1000 -volume.minFreeSpace=0 >log 2>&1 &
server=$!
cat >/dev/null
kill -9 $server || true
wait $server 2>/dev/null || true
rm -rf "$folder" "/tmp/seaweedfs-s3-grpc-$6.sock" "/tmp/seaweedfs-filer-grpc-$7.sock" \
    "/tmp/seaweedfs-master-grpc-$8.sock" "/tmp/seaweedfs-volume-grpc-$9.sock"
