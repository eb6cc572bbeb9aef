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
    add_debian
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
    serve_outside "${dns[@]}" --listen-address=198.20.0.2 --log-queries --log-facility="$PWD/queries" --user=root \
        --host-record=private.wild.test,192.168.7.2 --host-record=own.wild.test,198.20.0.1 \
        --host-record=loop.wild.test,127.0.0.1 --host-record=vpn.wild.test,198.18.0.9 --address=/test/198.20.0.2
    serve_outside busybox httpd -f -p 80 -h repository
    serve_outside busybox httpd -f -p 8080 -h repository
    serve_outside socat -lf /dev/null OPENSSL-LISTEN:443,fork,reuseaddr,cert=trust/ca.crt,key=key,verify=0 TCP:198.20.0.2:80
    serve busybox httpd -f -p 80 -h repository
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
    has "$(cat "$log")" "allowed ported.test port 8080"
    lacks "$(cat queries)" unlisted
    run inside curl -sS --noproxy '*' http://198.20.0.2/page
    same $status 7
    run inside busybox nslookup direct.test 198.20.0.2
    has "$out$err" NXDOMAIN
    run inside getent hosts direct.test
    same $status 2
    lacks "$(cat queries)" direct
    same "$(hutch run --image host --allow-host private.wild.test --allow-host 192.168.7.2 -- curl -fsS http://private.wild.test/page)" page

    hutch stop box
    hutch destroy debian
    eventually has_no_gateway
    same "$(inside curl -fsS http://allowed.test/page)" page
    kill "$(gateway_pids serve)"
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

test_programs_that_ignore_the_proxy_variables_are_served() {
    make_world
    use_name_server 198.20.0.2
    mkdir tools
    cp "$support"/clients/* tools
    (cd tools && CGO_ENABLED=0 GOCACHE=$scratch/go-cache go build fetch.go)
    ssh-keygen -q -t ed25519 -N '' -f tools/identity
    mount -t tmpfs -o mode=755 run /run
    mkdir /run/sshd
    serve_outside /usr/sbin/sshd -D -f /dev/null -h "$PWD/tools/identity" -o StrictModes=no \
        -o AuthorizedKeysFile="$PWD/tools/identity.pub" -o ForceCommand='echo logged in'
    eventually outside ssh-keyscan 127.0.0.1
    serve busybox httpd -f -p 127.0.0.1:8000 -h repository
    eventually curl -f http://127.0.0.1:8000/page

    hutch start --id box --image host -v tools:/tools --allow-host allowed.test --allow-host allowed.test:22 \
        --allow-host localhost:8000 --allow-host 192.168.7.0/24 >/dev/null
    same "$(inside java /tools/Fetch.java http://allowed.test/page)" page
    same "$(inside /tools/fetch http://localhost:8000/page)" page
    same "$(inside 'echo own >own; busybox httpd -p 9000; curl -sS localhost:9000/own 127.0.0.1:9000/own localhost:8000/page' | xargs)" "own own page"
    same "$(inside 'ssh -q -i /tools/identity -o StrictHostKeyChecking=no allowed.test')" "logged in"
    same "$(inside busybox wget -Y off -qO- http://allowed.test/page http://192.168.7.2/page)" $'page\npage'
    has "$(inside 'curl -s --noproxy "*" http://allowed.test:8080/page')" "refused allowed.test port 8080: it is not in allowHosts"

    # To validate a project, Maven has to download its parent.
    local parent='<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>'
    mkdir -p repository/test/parent/1
    echo "<project><modelVersion>4.0.0</modelVersion>$parent<packaging>pom</packaging></project>" >repository/test/parent/1/parent-1.pom
    echo "<project><modelVersion>4.0.0</modelVersion><parent>$parent</parent><artifactId>child</artifactId></project>" >tools/pom.xml
    echo '<settings><mirrors><mirror><id>maven-default-http-blocker</id><mirrorOf>*</mirrorOf>
        <url>http://allowed.test/</url></mirror></mirrors></settings>' >tools/settings.xml
    has "$(inside 'mvn -B -s /tools/settings.xml -f /tools/pom.xml validate')" "BUILD SUCCESS"
    umount /run
}

# The server closes after it has read a line. If that is "cut", it resets the connection instead.
test_a_connection_that_is_cut_does_not_look_complete() {
    make_world
    local cut='connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))'
    serve_outside /usr/bin/python3 -uc "import socket, struct
listener = socket.create_server(('', 7))
while True:
    with listener.accept()[0] as connection:
        try:
            connection.sendall(b'hello')
            if (word := connection.recv(9)) == b'cut': $cut
            elif word == b'more': print(connection.send(b'ok') and connection.recv(9) or 'whole')
        except ConnectionResetError: print('reset')" >server.log
    eventually socat -u TCP:198.20.0.2:7,readbytes=5 -
    hutch start --id box --image host --allow-host 198.20.0.2:7 >/dev/null
    local client="import socket, struct, sys
connection = socket.create_connection(('198.20.0.2', 7))
connection.recv(9)
connection.sendall(sys.argv[1].encode())
print(connection.recv(9) or 'whole')
if sys.argv[2:]: $cut"
    same "$(inside /usr/bin/python3 -c "$client" end)" whole
    run inside /usr/bin/python3 -c "$client" cut
    has "$err" ConnectionResetError
    inside /usr/bin/python3 -c "$client" more >/dev/null
    eventually grep whole server.log
    lacks "$(cat server.log)" reset
    inside /usr/bin/python3 -c "$client" more cut >/dev/null
    eventually grep reset server.log
}

test_name_with_a_fake_address_from_a_vpn_is_reached() {
    make_world
    use_name_server 198.20.0.2
    outside ip address add 198.18.0.9/32 dev there
    ip route add 198.18.0.0/15 via 198.20.0.2
    same "$(hutch run --image host --allow-host vpn.wild.test -- curl -fsS http://vpn.wild.test/page)" page
}

test_hosts_own_proxy_is_used() {
    make_world
    # Only the proxy's machine has this address, and this machine has no name server.
    outside ip address add 198.21.0.2/32 dev lo
    printf '%s\n' 'Port 3128' 'BasicAuth me pass-word' 'ConnectPort 443' "LogFile \"$PWD/proxy.log\"" >proxy.conf
    echo '198.21.0.2 allowed.test' >hosts
    serve_outside unshare --mount sh -c 'mount --bind hosts /etc/hosts && exec tinyproxy -d -c proxy.conf'
    use_name_server 127.0.0.1
    eventually curl -fx http://me:pass-word@192.168.7.2:3128 http://allowed.test/page

    local options=(--image host -v trust:/trust:ro -e CURL_CA_BUNDLE=/trust/ca.crt --allow-host allowed.test --allow-host 198.20.0.2:8080)
    export http_proxy=http://me:pass%2Dword@192.168.7.2:3128 HTTPS_PROXY=me:pass-word@192.168.7.2:3128/ no_proxy='.corp.test, 198.20.0.0/16'
    run hutch run "${options[@]}" -- 'for bypass in "" "*"; do
        curl -fsS --noproxy "$bypass" http://allowed.test/page https://allowed.test/page http://198.20.0.2:8080/page; done; env'
    same "$(grep -cx page <<<"$out")" 6
    lacks "$out" pass-word
    lacks "$(cat proxy.log)" 8080
    has "$(hutch run "${options[@]}" -- curl -s http://unlisted.test/)" "it is not in allowHosts"

    local connect='curl -siv https://allowed.test/page 2>&1; :'
    has "$(HTTPS_PROXY=192.168.7.2:3128 hutch run "${options[@]}" -- "$connect")" "the host's proxy answered 407"
    has "$(HTTPS_PROXY=socks5://192.168.7.2:3128 hutch run "${options[@]}" -- "$connect")" "is not of the form http://"
}

run_tests "$@"
