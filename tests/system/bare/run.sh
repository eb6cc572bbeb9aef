#!/usr/bin/env bash
# Runs the README's first block of code, in a new Debian root that has only git and make.
# shellcheck disable=SC2016 # a line for another shell
set -eu
project=$(cd "$(dirname "$0")/../../.." && pwd)
# shellcheck source=tests/support/debian.sh
. "$project/tests/support/debian.sh"
# shellcheck source=tests/support/manual.sh
. "$project/tests/support/manual.sh"

mkdir -p "$project/build"
debian_tar "$project/build/bare.tar" --variant=apt --include=git,make
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
tar -C "$root" -xf "$project/build/bare.tar"
chmod 755 "$root"
cp /etc/{hosts,resolv.conf} "$root/etc"
git clone -q --bare "$project" "$root/origin"

# A runtime cannot change roots from inside a chroot.
unshare --mount sh -ec 'mount --bind "$0" "$0"; cd "$0"
    for place in dev proc sys; do mount --rbind /$place $place; done
    /usr/sbin/pivot_root . mnt; cd /; /mnt/usr/bin/umount -l /mnt
    git clone -q /origin hutch; cd hutch
    exec env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin sh -ec "$1; hutch --version"' \
    "$root" "$(block README.md 1 | sed 's/ *#.*//')"
