# shellcheck shell=bash
# Simulates a second machine, for tests of the network. It is a network namespace at the far end of a
# veth pair, whose near end is named "here" and whose far end is named "there".
# shellcheck source=tests/support/debian.sh
. "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

# shellcheck disable=SC2034 # for the suites
dns=(dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file --no-resolv --no-hosts --bind-interfaces --local=/test/)

# outside COMMAND...: runs the command on the second machine.
outside() { nsenter --net="/proc/$world/ns/net" "$@"; }

make_repository() {
    mkdir -p package/{DEBIAN,usr/bin} repository
    printf '%s\n' 'Package: greeter' 'Version: 1' 'Architecture: all' 'Maintainer: hutch' 'Description: greets' >package/DEBIAN/control
    printf '#!/bin/sh\necho greetings\n' >package/usr/bin/greet
    printf '#!/bin/sh\nchown nobody /usr/bin/greet\n' >package/DEBIAN/postinst
    chmod 755 package/usr/bin/greet package/DEBIAN/postinst
    dpkg-deb --root-owner-group --build package repository/greeter.deb >/dev/null
    { cat package/DEBIAN/control && printf '%s\n' 'Filename: ./greeter.deb' "Size: $(wc -c <repository/greeter.deb)" \
        "SHA256: $(sha256sum <repository/greeter.deb | cut -d' ' -f1)"; } >repository/Packages
}

# serve COMMAND...: runs a server in the background until the test ends.
serve() {
    "$@" &
    servers+=" $!"
    # shellcheck disable=SC2064 # the pids as they are now
    trap "kill $servers 2>/dev/null || true; rm -rf $shared" EXIT
}

# Makes the second machine, a package repository, and a Debian image in $shared.
begin_world() {
    servers='' shared=$(mktemp -d)
    debian_image "$shared/debian:12"
    chmod -R a+rX "$shared"
    make_repository
    serve unshare --net sleep infinity
    world=$!
    eventually sh -c "[ \"\$(readlink /proc/$world/ns/net)\" != \"\$(readlink /proc/self/ns/net)\" ]"
    ip link add here type veth peer name there netns "$world"
    ip link set here up
    outside ip link set there up
}

# resolver_at PATH COMMAND...: runs the command on a private /etc and /run, in which /etc/resolv.conf
# is a link to PATH.
resolver_at() (
    mkdir -p etc/{upper,work}
    mount -t overlay -o lowerdir=/etc,upperdir=etc/upper,workdir=etc/work etc /etc
    mount -t tmpfs -o mode=755 run /run
    trap 'umount -l /etc /run' EXIT
    cp "$shared/resolv.conf" /run/stub-resolv.conf
    ln -sf "$1" /etc/resolv.conf
    "${@:2}"
)
