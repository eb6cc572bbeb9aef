#!/usr/bin/env bash
# Usage: tests/with_rig.sh embedded build tests/support/own_network.sh tests/system/stability/record.sh
# Records this version's public interface and a state directory. Run it once, at a release: the two
# files never change afterwards. Then set `newest_release` in promises_test.sh to its commit.
# shellcheck disable=SC2016 # lines for the sandbox
set -eu
here=$(cd "$(dirname "$0")" && pwd)
release=$here/releases/$(hutch --version | cut -d' ' -f2)
mkdir -p "$release"
python3 "$here/surface.py" "$here/../../../include/hutch.h" >"$release/surface.txt"

# shellcheck source=tests/support/images.sh
. "$here/../../support/images.sh"
cd "$HUTCH_TEST_DIR"
export HUTCH_HOME=$PWD/recorded
umoci init --layout tiny
umoci new --image tiny:1
mkdir -p tree/etc
echo image | tee tree/etc/kept >tree/etc/deleted
add_layer tiny:1 tree
hutch start --id 'from an image' --image oci:tiny:1 -v /bin/busybox:/bin/sh:ro -e A=stored --network none --timeout 7s
hutch exec 'from an image' -- 'rm /etc/deleted; echo own >file'
hutch start --id 'on host' --image host -w /work --network none
hutch exec 'on host' -- 'echo own >file'
hutch checkpoint 'from an image' saved
mount -t tmpfs project /mnt
hutch start --id 'in review' --from saved -v /bin/busybox:/bin/sh:ro --review /mnt:/project --allow-host a.example --idle-timeout 1h
hutch exec 'in review' -- 'echo held >/project/new'
hutch stop 'in review'
hutch stop 'from an image'
hutch stop 'on host'
tar -C recorded --xattrs --xattrs-include='*' --numeric-owner --exclude=./programs --exclude='*.sock' -czf "$release/state.tar.gz" .
hutch destroy 'from an image'
hutch destroy 'on host'
hutch destroy --force 'in review'
