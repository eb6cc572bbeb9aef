#!/usr/bin/env bash
# Tests allowHosts against a name server and servers in namespaces of the test's own.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/world.sh
. "$(dirname "$0")/../../support/world.sh"

# The link leads nowhere else, so it can have addresses that count as public.
make_world() {
    begin_world
    ip address add 198.20.0.1/24 dev here
    ip address add 192.168.7.1/24 dev here
    outside sh -ec 'ip address add 198.20.0.2/24 dev there; ip address add 192.168.7.2/24 dev there'
    git init -q source
    git -C source -c user.name=hutch -c user.email= commit -q --allow-empty -m first
    git clone -q --bare source repository/source.git
    git -C repository/source.git update-server-info
    echo page >repository/page
    head -c 30000000 /dev/urandom >repository/large
    mkdir trust
    openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out trust/ca.crt -subj /CN=allowed.test \
        -addext subjectAltName=DNS:allowed.test 2>/dev/null
    local far=(nsenter --net="/proc/$world/ns/net")
    serve "${far[@]}" "${dns[@]}" --listen-address=198.20.0.2 --log-queries --log-facility="$PWD/queries" --user=root \
        --host-record=private.wild.test,192.168.7.2 --host-record=own.wild.test,198.20.0.1 \
        --host-record=loop.wild.test,127.0.0.1 --address=/test/198.20.0.2
    serve "${far[@]}" busybox httpd -f -p 80 -h repository
    serve "${far[@]}" busybox httpd -f -p 8080 -h repository
    serve "${far[@]}" socat -lf /dev/null OPENSSL-LISTEN:443,fork,reuseaddr,cert=trust/ca.crt,key=key,verify=0 TCP:198.20.0.2:80
    serve busybox httpd -f -p 80 -h repository
    outside ip link set lo up
    echo 'nameserver 198.20.0.2' >"$shared/resolv.conf"
    eventually busybox nslookup -type=a allowed.test 198.20.0.2
    local url
    for url in http://{198.20.0.{1,2,2:8080},192.168.7.2} https://198.20.0.2; do eventually curl -fk --noproxy '*' "$url/page"; done
}

inside() { hutch exec box -- "$@"; }

reaches_what_is_allowed() {
    hutch start --id box --image host -v trust:/trust:ro -e CURL_CA_BUNDLE=/trust/ca.crt -e GIT_SSL_CAINFO=/trust/ca.crt \
        --allow-host allowed.test --allow-host '*.wild.test' --allow-host ported.test:8080 >/dev/null
    hutch start --id debian --image "oci:$shared/debian:12" -v trust:/trust:ro --allow-host allowed.test >/dev/null
    local scheme
    for scheme in http https; do
        same "$(inside "curl -fsS $scheme://allowed.test/large | sha256sum")" "$(sha256sum <repository/large)"
        same "$(inside "git clone -q $scheme://allowed.test/source.git $scheme && git -C $scheme log --format=%s")" first
        hutch exec debian -- "exec 2>&1; rm -f /etc/apt/apt.conf.d/99* /etc/apt/sources.list.d/*
            echo 'deb [trusted=yes] $scheme://allowed.test/ ./' >/etc/apt/sources.list
            echo 'Acquire::https::CaInfo \"/trust/ca.crt\";' >/etc/apt/apt.conf.d/99ca
            apt-get update && apt-get install -y greeter && greet && apt-get purge -y greeter && apt-get clean" >apt.log || fail "$(cat apt.log)"
        has "$(cat apt.log)" "$scheme://allowed.test ./ greeter"
    done
    same "$(inside 'curl -fsS http://a.b.wild.test/page http://ported.test:8080/page; echo $NODE_USE_ENV_PROXY')" $'page\npage\n1'
    has "$(hutch instructions box)" "allowed.test, *.wild.test, ported.test:8080"
    same "$(inside 'for i in $(seq 40); do curl -fsS https://allowed.test/page & done | grep -c page')" 40

    # The client that starts this process has exited before the process connects.
    local pid
    pid=$(hutch spawn box -- 'sleep 0.5; curl -fsS https://allowed.test/page')
    sleep 1
    same "$(hutch logs -f box "$pid")" page
}

reaches_nothing_else() {
    local place log
    for place in unlisted.test notallowed.test allowed.test.evil.test wild.test 198.20.0.2 allowed.test:8080 ported.test {private,own,loop}.wild.test; do
        has "$(inside "curl -si http://$place/page")" "403 hutch refused ${place%:*} port"
        same "$(inside "curl -s -w %{http_connect} https://$place/page; :")" 403
    done
    log=$(hutch info --json box | jq -r .egressLog)
    has "$(cat "$log")" "refused unlisted.test port 443"
    lacks "$(cat queries)" unlisted
    run inside curl -sS --noproxy '*' http://198.20.0.2/page
    same $status 7
    run inside busybox nslookup direct.test 198.20.0.2
    has "$out$err" unreachable
    run inside getent hosts direct.test
    same $status 2
    lacks "$(cat queries)" direct
    same "$(hutch run --image host --allow-host private.wild.test --allow-host 192.168.7.2 -- curl -fsS http://private.wild.test/page)" page

    hutch stop box
    hutch destroy debian
    eventually sh -c "! pgrep -f '[h]utch-proxy serve.*$HUTCH_TEST_DIR'"
    same "$(inside curl -fsS http://allowed.test/page)" page
    kill "$(pgrep -f "[h]utch-proxy serve.*$HUTCH_TEST_DIR")"
    eventually inside curl -m 1 -fsS http://allowed.test/page
    hutch destroy box
    [ ! -e "$log" ]
}

check_allowed_and_refused_hosts() {
    reaches_what_is_allowed
    reaches_nothing_else
}

test_only_listed_hosts_are_reached() {
    make_world
    resolver_at ../run/stub-resolv.conf check_allowed_and_refused_hosts
}

run_tests "$@"
