#!/usr/bin/env bash
# Usage: tests/with_rig.sh embedded build tests/support/own_network.sh tests/system/stability/record.sh
# Records this version's public interface and a state directory, in releases/VERSION. Run it as root on the commit
# that is to be released. Each run replaces that version's two files, so never run it for a version that is out.
# If the version stores something new, first add that here, and a check of it to promises_test.sh.
# shellcheck disable=SC2016 # lines for the sandbox
set -eu -o pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
release=$here/releases/$(hutch --version | cut -d' ' -f2)
mkdir -p "$release"
python3 "$here/surface.py" "$here/../../../include/hutch.h" >"$release/surface.txt"

# shellcheck source=tests/support/images.sh
. "$here/../../support/images.sh"
# shellcheck source=tests/system/stability/surroundings.sh
. "$here/surroundings.sh"
mount_surroundings "$HUTCH_TEST_DIR/recorded"
trap 'hutch list --json | jq -r ".[].containerName" | xargs -r -n 1 hutch destroy --force' EXIT
cd /srv

# ---- What every release stores ----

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

# ---- What 0.2.0 added, with state format 2 ----

options=(-v /bin/busybox:/bin/sh:ro --network none)

# Each save of a stopped sandbox seals a layer, and a fork's checkpoint lies on the one that it came from.
hutch start --id stack --from saved "${options[@]}"
for layer in first second; do
    hutch exec stack -- "echo $layer >>file"
    hutch stop stack
    hutch checkpoint stack $layer
done
hutch exec stack -- 'echo unsealed >>file; rm /etc/kept'
hutch start --id fork --from second "${options[@]}"
hutch exec fork -- 'echo fork >>file'
hutch stop fork
hutch checkpoint fork chain
hutch checkpoints rm first

mkdir context
echo copied >context/file
printf '%s\n' 'FROM scratch' 'COPY file /built' 'ENV B=built' >context/Dockerfile
hutch build --quiet --network none --tag built context

hutch start --id history --image oci:tiny:1 "${options[@]}" --review history:/workspace
hutch exec history -- 'echo first >>file'
hutch exec history -- 'echo second >>file; echo new >new'
hutch checkpoint --with-review history reviewed

TOKEN=recorded-value hutch start --id secret --image oci:tiny:1 -v /bin/busybox:/bin/sh:ro --user 1234:1235 \
    --allow-host 127.0.0.1:8078 --secret TOKEN@127.0.0.1:8078
hutch exec secret -- 'echo $TOKEN >placeholder'

(cd agent && hutch agent stand-in -- 'echo agent >>file; echo said >~/conversation; echo own >~/.settings; touch /tmp/left')

# ---- The archive ----

hutch list --json | jq -r '.[].containerName' | xargs -n 1 hutch stop
# hutch makes these again when they are missing. They are large, or hold copies of this machine's files.
remade=(./programs ./embedded/{builder,host,reserve,scratch/'*'} './egress/embedded/*.trust/*' '*.sock')
tar -C "$HUTCH_HOME" --xattrs --xattrs-include='*' --numeric-owner "${remade[@]/#/--exclude=}" \
    -czf "$release/state.tar.gz" .
