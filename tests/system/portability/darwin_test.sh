#!/usr/bin/env bash
# Runs hutch under imitations of what macOS does differently. like_darwin.c has most of them.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

here=$(cd "$(dirname "$0")" && pwd)
project=$(cd "$here/../../.." && pwd)
library=$HUTCH_TEST_DIR/like_darwin.so
[ "${1-}" = --list ] || cc -shared -fPIC -D_GNU_SOURCE -o "$library" "$here/like_darwin.c" -ldl
like_darwin=(env "LD_PRELOAD=$library")

has_ended() { ! kill -0 "$1"; }

# program PATH LINE: writes a shell script.
program() {
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

test_invalid_utf8_is_replaced_and_the_unit_tests_pass() {
    start_box
    same "$("${like_darwin[@]}" hutch exec --json box -- "printf 'a\365\200\200\200b'" | jq -a .stdout)" \
        '"a\ufffd\ufffd\ufffd\ufffdb"'
    ulimit -Sn 256
    run "${like_darwin[@]}" "$HUTCH_TEST_BUILD/tests/unit"
    [ "$status" = 0 ] || fail "$err"
}

test_engine_and_its_helpers_are_found_with_the_path_of_the_dock() {
    mkdir -p opt/homebrew/bin local
    program opt/homebrew/bin/container "exec credential-helper"
    program local/credential-helper "touch '$PWD/reached'"
    cp "$(command -v hutch)" .
    same "$(unshare --mount sh -ec 'mount --bind opt /opt; mount --bind local /usr/local/bin
        PATH=/usr/bin:/bin:/usr/sbin:/sbin exec ./hutch list --engine apple --json')" "[]"
    test -e reached
}

# start_forward PORT [COMMAND...]: sets $forward to the pid of a `hutch forward`, and $port to its port.
start_forward() {
    "${@:2}" hutch forward box "0:$1" >address &
    forward=$!
    trap 'kill -KILL $forward 2>/dev/null || true' EXIT
    eventually test -s address
    port=$(cut -d: -f2 address)
}

# serve PORT PROGRAM
serve() {
    hutch exec box -- "nc -ll -p $1 -e $2 >/dev/null 2>&1 &"
    eventually hutch exec box -- "netstat -ltn | grep :$1"
}

test_forward_serves_more_clients_than_256_descriptors_allow() {
    start_box --network none
    serve 7000 cat
    start_forward 7000 prlimit --nofile=256:
    same "$(python3 "$here/many_clients.py" "$port" 150)" 150
}

test_gateway_serves_more_clients_than_256_descriptors_allow() {
    # The server answers only once all of its clients are connected.
    python3 -c 'import socket
listener = socket.create_server(("127.0.0.1", 0), backlog=200)
listener.settimeout(30)
print(listener.getsockname()[1], flush=True)
for client in [listener.accept()[0] for _ in range(150)]:
    client.recv(4096)
    client.sendall(b"HTTP/1.0 200 OK\r\n\r\nserved\n")
    client.close()' >port &
    server=$!
    trap 'kill $server 2>/dev/null || true' EXIT
    eventually test -s port
    port=$(cat port)
    ulimit -Sn 256
    start_box --allow-host "127.0.0.1:$port"
    same "$(hutch exec box -- "for i in \$(seq 150); do wget -qO- http://127.0.0.1:$port & done | grep -c served")" 150
}

test_deepest_tree_is_copied_with_256_descriptors() {
    start_box
    local deep
    deep=$(printf 'd/%.0s' {1..200})
    mkdir -p "$deep"
    echo bottom >"${deep}file"
    ulimit -Sn 256
    hutch cp d box:
    hutch cp box:d copy
    hutch cp box:d/. copy
    same "$(cat "copy/${deep#d/}file")" bottom
}

test_forward_ends_although_a_client_does_not_read() {
    start_box --network none
    serve 7000 yes
    start_forward 7000 "${like_darwin[@]}"
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    # Once every buffer on the way is full, the server writes no more.
    eventually hutch exec box -- 'written() { grep wchar /proc/$(pidof yes)/io; }
        before=$(written) && sleep 0.3 && [ "$(written)" = "$before" ]'
    kill "$forward"
    eventually has_ended "$forward"
}

test_server_ends_when_its_stdout_loses_its_reader() {
    start_box
    mkfifo requests answers
    "${like_darwin[@]}" hutch serve <requests >answers &
    local server=$!
    exec 3>requests 4<answers
    echo '{"jsonrpc": "2.0", "id": 1, "method": "sandbox.open", "params": {"id": "box"}}' >&3
    read -r -u 4
    echo '{"jsonrpc": "2.0", "id": 2, "method": "sandbox.exec", "params": {"sandbox": 1, "command": "sleep 600"}}' >&3
    eventually hutch exec box -- pidof sleep
    exec 4<&-
    eventually has_ended "$server"
    eventually hutch exec box -- '! ps -o args | grep -x "sleep 600"'
}

test_output_arrives_while_stdin_is_dev_tty() {
    start_box
    mkfifo keys
    exec 3<>keys
    program command "exec ${like_darwin[*]@Q} hutch exec -i box -- 'echo ready; read key; echo \"got \$key\"' </dev/tty"
    script -qec ./command /dev/null <keys >screen 3>&- &
    terminal=$!
    trap 'kill $terminal 2>/dev/null || true' EXIT
    eventually grep ready screen
    echo yes >&3
    eventually has_ended "$terminal"
    has "$(cat screen)" "got yes"
}

test_copy_refuses_names_that_differ_only_in_case() {
    start_box
    hutch exec box -- 'mkdir -p files directories/Docs directories/docs fine/Sub
        echo Makefile >files/Makefile; echo makefile >files/makefile; echo one >fine/Sub/File'
    refused "differs only in case" "${like_darwin[@]}" hutch cp box:files .
    same "$(cat files/*)" "$(ls files)"
    # This time one of the two names is there beforehand.
    refused "differs only in case" "${like_darwin[@]}" hutch cp box:files .
    same "$(cat files/*)" "$(ls files)"
    refused "differs only in case" "${like_darwin[@]}" hutch cp box:directories .

    "${like_darwin[@]}" hutch cp box:fine .
    hutch exec box -- 'echo two >fine/Sub/File'
    "${like_darwin[@]}" hutch cp box:fine .
    same "$(cat fine/Sub/File)" two
    # A filesystem that tells the names apart gets both.
    hutch cp box:files .
    same "$(cat files/Makefile files/makefile | xargs)" "Makefile makefile"
}

# make_run_on_a_mac CPU VERSION [VARIABLE=VALUE...]: runs `make run` where uname and sw_vers say so, and
# brew installs only a stand-in for container. Both record their calls in the file "calls".
make_run_on_a_mac() {
    rm -rf bin calls
    mkdir bin
    touch calls
    local name
    for name in sh sort xargs cut echo cp getconf; do ln -s "$(type -P $name)" bin; done
    program bin/uname "case \$1 in -m) echo $1 ;; *) echo Darwin ;; esac"
    program bin/sw_vers "echo $2"
    program bin/brew 'echo "brew $*" >>calls; case "$*" in *container*) cp container bin ;; esac'
    program container 'echo "container $*" >>calls; [ "$2" != status ]'
    run env -u HUTCH_ENGINE -u MAKEFLAGS PATH="$PWD/bin" "${@:3}" "$(command -v make)" --old-file=all run ARGS=--version
    same "$status" 0
    has "$out" "hutch "
}

test_make_run_installs_and_starts_apples_engine_only_where_it_runs() {
    ln -s "$project"/{Makefile,scripts} .
    ln -s "$HUTCH_TEST_BUILD" build
    make_run_on_a_mac arm64 26.1
    has "$(cat calls)" "container system start"
    make_run_on_a_mac arm64 26.1 HUTCH_ENGINE=docker
    lacks "$(cat calls)" "container system"
    local mac
    for mac in "x86_64 26.0" "arm64 15.7.1"; do
        # shellcheck disable=SC2086 # two words
        make_run_on_a_mac $mac
        has "$(cat calls)" zig
        lacks "$(cat calls)" container
        has "$err" "set HUTCH_ENGINE to docker or podman"
    done
}

run_tests "$@"
