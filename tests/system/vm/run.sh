#!/usr/bin/env bash
# Usage: run.sh BUILD_DIRECTORY [SCRIPT]
# Boots Debian with systemd and pure cgroup v2 under software emulation, with no network, and runs
# inside.sh there, or SCRIPT in its place. The SCRIPT bench.sh runs the benchmark.
# shellcheck disable=SC2016 # lines for other shells
set -eu
here=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd)
vm=$build/vm
PATH=$PATH:/usr/sbin:/sbin
# shellcheck source=tests/support/debian.sh
. "$here/../../support/debian.sh"

packages=(linux-image-cloud-amd64 systemd-sysv udev dbus-user-session libpam-systemd login sudo
    crun runc slirp4netns uidmap skopeo umoci busybox-static jq procps libjansson4 libgit2-1.5 libcmocka0
    podman catatonit docker-registry iproute2 bubblewrap strace tcc libc6-dev)

# hutch's AppArmor profile is for AppArmor 4, which Debian has from version 13. That parser is
# installed with the libraries that it was built for.
add_apparmor_parser() {
    local root=/opt/debian-13
    mkdir -p "$1$root" "$1/etc/apparmor.d"
    mmdebstrap --quiet --variant=extract --include=apparmor --aptopt="$(apt-config dump Acquire)" trixie "$1$root"
    cp -r "$1$root/etc/apparmor.d/abi" "$1/etc/apparmor.d"
    cp -r "$1$root/etc/apparmor" "$1/etc"
    cp -r "$1$root/usr/share/apparmor-features" "$1/usr/share"
    local libraries=$root/usr/lib/x86_64-linux-gnu
    printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' "$libraries/ld-linux-x86-64.so.2" "$libraries" \
        "$root/usr/sbin/apparmor_parser" >"$1/usr/sbin/apparmor_parser"
    chmod +x "$1/usr/sbin/apparmor_parser"
}

make_system() {
    debian_tar "$vm/system.tar" --variant=apt --include="${packages[*]}" \
        --customize-hook='chroot "$1" useradd --create-home --shell /bin/bash tester'
    rm -rf "$vm/tree"
    mkdir "$vm/tree"
    tar -C "$vm/tree" --xattrs --xattrs-include='*' -xf "$vm/system.tar"
    cp "$vm"/tree/boot/vmlinuz-* "$vm/kernel"
    cp "$vm"/tree/boot/initrd.img-* "$vm/initrd"
    add_apparmor_parser "$vm/tree"
    echo 'tester ALL=(ALL) NOPASSWD: ALL' >"$vm/tree/etc/sudoers.d/tester"
    rm -f "$vm/tree/etc/systemd/system/"*.wants/{docker-registry,podman}*
    mkdir "$vm/tree/hutch"
    echo '/dev/vdb /hutch ext4 ro' >"$vm/tree/etc/fstab"
    printf '%s\n' '[Unit]' 'After=systemd-user-sessions.service systemd-logind.service' '[Service]' \
        'ExecStart=/hutch/inside.sh' 'StandardOutput=tty' 'TTYPath=/dev/ttyS1' \
        'FailureAction=poweroff' >"$vm/tree/etc/systemd/system/tests.service"
    ln -s ../tests.service "$vm/tree/etc/systemd/system/multi-user.target.wants/"
    mke2fs -q -t ext4 -d "$vm/tree" "$vm/system.new" 4G >/dev/null
    mv "$vm/system.new" "$vm/system.img"
    recipe >"$vm/recipe"
    rm -rf "$vm/tree" "$vm/system.tar"
}

# The system's disk is kept from one run to the next, until this changes.
recipe() {
    echo "${packages[*]}"
    declare -f add_apparmor_parser make_system
}

make_payload() {
    rm -rf "$vm/payload" "$vm/payload.img"
    mkdir -p "$vm/payload/build"
    cp -r "$here/../.." "$vm/payload/tests"
    cp "$1" "$vm/payload/inside.sh"
    cp "$here/../../../packaging/apparmor.in" "$vm/payload"
    cp -P "$build"/{hutch,libhutch.so*,tests/contract} "$vm/payload/build"
    mkdir "$vm/payload/bench" "$vm/payload/build/bench"
    cp "$here/../../../bench/run.sh" "$vm/payload/bench"
    cp "$build/bench/bench" "$vm/payload/build/bench"
    mke2fs -q -t ext4 -d "$vm/payload" "$vm/payload.img" 64M >/dev/null
}

mkdir -p "$vm"
recipe | cmp -s - "$vm/recipe" || make_system
make_payload "${2-$here/inside.sh}"
timeout 2h qemu-system-x86_64 -accel tcg -smp 2 -m 3G -nic none -display none -monitor none \
    -serial "file:$vm/console.log" -serial stdio -kernel "$vm/kernel" -initrd "$vm/initrd" \
    -append 'root=/dev/vda rw console=ttyS0 quiet' \
    -drive "file=$vm/system.img,format=raw,if=virtio,snapshot=on" \
    -drive "file=$vm/payload.img,format=raw,if=virtio,readonly=on" </dev/null | sed -u 's/\r//' | tee "$vm/tests.log"
grep -qx 'All passed in the virtual machine' "$vm/tests.log"
