# shellcheck shell=bash
# Simulates a second machine, for tests of the network. It is a network namespace at the far end of a
# veth pair, whose near end is named "here" and whose far end is named "there".
# shellcheck source=tests/support/debian.sh
. "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

support=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# The gateway follows these, and they must not lead out of the test's own network.
unset {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY SSL_CERT_{FILE,DIR}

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
    trap "kill $servers 2>/dev/null || true; end_world" EXIT
}

serve_outside() { serve nsenter --net="/proc/$world/ns/net" "$@"; }

end_world() {
    ip link delete here 2>/dev/null || true
    if [ /etc/resolv.conf -ef "$shared/resolv.conf" ]; then umount /etc/resolv.conf; fi
    rm -rf "$shared"
}

# Makes the second machine, and the directory $shared.
begin_world() {
    servers='' shared=$(mktemp -d)
    chmod a+rx "$shared"
    serve unshare --net sleep infinity
    world=$!
    eventually sh -c "[ \"\$(readlink /proc/$world/ns/net)\" != \"\$(readlink /proc/self/ns/net)\" ]"
    ip link add here type veth peer name there netns "$world"
    ip link set here up
    outside sh -ec 'ip link set there up; ip link set lo up'
}

# Makes a package repository, and a Debian image in $shared.
add_debian() {
    debian_image "$shared/debian:12"
    chmod -R a+rX "$shared"
    make_repository
}

# use_name_server ADDRESS: makes it this machine's until the test ends.
use_name_server() {
    echo "nameserver $1" >"$shared/resolv.conf"
    mount --bind "$shared/resolv.conf" /etc/resolv.conf
}

# Starts services.py on the second machine, as api.test and other.test on port 443. The caller gets
# the credential in $KEY, and trusts the certificate. No name server is started.
serve_api() {
    openssl req -x509 -newkey rsa:2048 -nodes -keyout authority.key -out authority.crt -subj /CN=authority \
        -addext keyUsage=keyCertSign 2>/dev/null
    openssl req -x509 -newkey rsa:2048 -nodes -keyout api.key -out api.crt -subj /CN=api.test -CA authority.crt \
        -CAkey authority.key -addext subjectAltName=DNS:api.test,DNS:other.test 2>/dev/null
    KEY=value-$(openssl rand -hex 16)
    export KEY SSL_CERT_FILE=$PWD/authority.crt
    echo "$KEY" >expected
    mkdir -p repository
    echo page >repository/page
    serve_outside /usr/bin/python3 "$support/services.py" 443 api.crt api.key
    eventually outside curl -sk https://127.0.0.1/page
}

# Makes a second machine with the API and a name server. The link leads nowhere else, so it can have
# addresses that count as public.
make_api_world() {
    begin_world
    ip address add 198.20.0.1/24 dev here
    outside ip address add 198.20.0.2/24 dev there
    serve_outside "${dns[@]}" --listen-address=198.20.0.2 --address=/test/198.20.0.2
    use_name_server 198.20.0.2
    serve_api
    eventually curl --cacert authority.crt https://api.test/
}

# Prints the ids of the gateways' processes. ROLE is "serve" for the fronts, or "work".
gateway_pids() { or_none pgrep -f "^$HUTCH_TEST_DIR/.*/hutch-gateway $1"; }
has_no_gateway() { [ -z "$(gateway_pids '')" ]; }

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
