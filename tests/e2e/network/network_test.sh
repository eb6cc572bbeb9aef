#!/usr/bin/env bash
# A Debian sandbox on a network with a name server and a package repository, all of the test's own.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/world.sh
. "$(dirname "$0")/../../support/world.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

# This host is 198.20.0.1 with a resolver on its loopback, as systemd-resolved is. 198.20.0.2 is another.
make_world() {
    begin_world
    add_debian
    ip address add 198.20.0.1/24 dev here
    outside ip address add 198.20.0.2/24 dev there
    serve "${dns[@]}" --listen-address=127.0.0.53 --host-record=packages.corp.test,198.20.0.2
    serve_outside "${dns[@]}" --listen-address=198.20.0.2 --host-record=other.given.test,198.20.0.7
    serve_outside busybox httpd -f -p 80 -h repository
    serve busybox httpd -f -p 127.0.0.1:8000 -h repository
    serve busybox httpd -f -p 127.0.0.53:8000 -h repository
    printf 'nameserver 127.0.0.53\nsearch corp.test\n' >"$shared/resolv.conf"
    eventually busybox nslookup packages.corp.test 127.0.0.53
    eventually busybox nslookup other.given.test 198.20.0.2
    eventually busybox wget -qO- http://198.20.0.2/Packages
    eventually busybox wget -qO- http://127.0.0.1:8000/Packages
    eventually busybox wget -qO- http://127.0.0.53:8000/Packages
}

# as_caller DEBIAN: the part that root and a normal user both run.
as_caller() {
    set -e
    hutch start --id box --image "oci:$1/debian:12" >/dev/null
    hutch exec box -- 'rm -f /etc/apt/apt.conf.d/99* /etc/apt/sources.list.d/*
        echo "deb [trusted=yes] http://packages.corp.test/ ./" >/etc/apt/sources.list
        apt-get update && apt-get install -y greeter' >"$HUTCH_TEST_DIR/apt.log" 2>&1 || fail "$(cat "$HUTCH_TEST_DIR/apt.log")"
    same "$(hutch exec box -- 'greet; stat -c %U /usr/bin/greet; getent hosts packages' | xargs)" \
        "greetings nobody 198.20.0.2 packages.corp.test"
    hutch exec box -- bash -c ': </dev/tcp/198.20.0.2/80'
    for address in 127.0.0.1 0.0.0.0 10.213.54.{2,3,4}; do
        run hutch exec box -- timeout 1 bash -c ": </dev/tcp/$address/8000"
        [ "$status" != 0 ] || fail "the host's loopback answers at $address"
    done
    same "$(hutch run --image "oci:$1/debian:12" --dns 198.20.0.2 --dns-search given.test -- getent hosts other | xargs)" \
        "198.20.0.7 other.given.test"
    run hutch run --image "oci:$1/debian:12" --network none -- bash -c ': </dev/tcp/198.20.0.2/80'
    has "$err" unreachable
    hutch destroy box

    hutch start --id box --image host -p 0.0.0.0:8080:80 -p 0.0.0.0:8053:53/udp -p 8081:80 >/dev/null
    hutch spawn box -- socat TCP-LISTEN:80,fork 'SYSTEM:echo stream' >/dev/null
    hutch spawn box -- socat UDP-RECVFROM:53,fork 'SYSTEM:tr a-z A-Z' >/dev/null
    touch "$1/signals/published"
    eventually test -e "$1/signals/visited"
    hutch destroy box
}

visit() {
    until [ -e "$shared/signals/published" ]; do sleep 0.05; done
    eventually outside sh -c 'socat -u TCP:198.20.0.1:8080 - | grep stream'
    eventually outside sh -c 'echo datagram | socat - UDP:198.20.0.1:8053 | grep DATAGRAM'
    run outside socat -u TCP:198.20.0.1:8081 -
    has "$err" refused
    touch "$shared/signals/visited"
}

expect_visit() {
    rm -rf "$shared/signals"
    mkdir -m 777 "$shared/signals"
    serve visit
}

test_debian_installs_a_package_as_root_and_as_a_normal_user() {
    make_world
    expect_visit
    resolver_at ../run/stub-resolv.conf as_caller "$shared"
    expect_visit
    resolver_at ../run/stub-resolv.conf as_user tester:700000:65536 tests/e2e/network/network_test.sh --as-caller "$shared"
    echo 'nameserver ::1' >ipv6.conf
    resolver_at "$PWD/ipv6.conf" refused "give one with --dns" hutch run --image host -- true
    resolver_at "$shared/resolv.conf" hutch run --image "oci:$shared/debian:12" -- 'getent hosts packages >/dev/null'
}

test_network_process_unmounts_nothing_where_mounts_are_shared() {
    mkdir shared
    unshare --mount sh -ec 'mount -t tmpfs outer shared; mount --make-shared shared; mkdir shared/inner
        mount -t tmpfs inner shared/inner; hutch run --image host -- true; mountpoint -q shared/inner'
}

if [ "${1-}" = --as-caller ]; then
    scratch=$HUTCH_TEST_DIR
    as_caller "$2"
else
    run_tests "$@"
fi
