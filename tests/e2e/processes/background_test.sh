#!/usr/bin/env bash
# Background processes and ports through the command line.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"


test_server_outlives_its_client_and_is_reached_through_a_forward() {
    start_box --network none
    hutch exec box -- 'echo hello >index.html'
    sh -c 'pid=$(hutch spawn box -- "echo starting; setsid sleep 795 & httpd -f -vv -p 127.0.0.1:8080") &&
        exec hutch logs -f box "$pid"' >first-client &
    eventually grep starting first-client
    kill -KILL $!
    wait $! 2>/dev/null || true

    pid=$(hutch ps --json box | jq -r '.[] | select(.running) | .pid')
    has "$(hutch ps box)" "$pid  running"
    hutch forward box 0:8080 >address 2>complaints &
    forward=$!
    eventually test -s address
    eventually curl -fsS --noproxy '*' "http://$(cat address)/"
    same "$(curl -fsS --noproxy '*' "http://$(cat address)/")" hello
    run hutch logs box "$pid"
    same "$status $out" "0 starting"
    has "$err" url:/

    hutch kill box "$pid"
    lacks "$(hutch exec box -- ps -o args)" httpd
    lacks "$(hutch exec box -- ps -o args)" 795
    has "$(hutch ps box)" "killed (137)"
    run curl -fsS --noproxy '*' "http://$(cat address)/"
    [ "$status" != 0 ]
    eventually grep 'nothing listens on port 8080' complaints

    port=$(cut -d: -f2 address)
    refused "port $port of the host is taken" hutch forward box "$port:80"
    hutch forward --json box "$port" >second 2>complaints &
    eventually test -s second
    same "$(jq -c '[.port, .hostPort != .port]' second)" "[$port,true]"
    kill $forward $!
    wait
    refused "is not a valid TCP port" hutch forward box 53/udp
    refused "70000 is not a valid port" hutch forward box 70000
}

test_attach_wait_kill_and_release() {
    start_box --timeout 100ms
    pid=$(hutch spawn -e WHO=you -w /tmp box -- 'sleep 0.3; echo $WHO $PWD; tr a-z A-Z; exit 3')
    refused "wait again" hutch wait --timeout 50ms box "$pid"
    refused "kill it first" hutch release box "$pid"
    run hutch attach box "$pid" <<<input
    same "$status $out" $'3 you /tmp\nINPUT'
    run hutch wait box "$pid"
    same "$status $out" "3 "
    run hutch wait --json box "$pid"
    same "$(jq -c '[.exitCode, .stdout, .killed]' <<<"$out")" '[3,"you /tmp\nINPUT\n",false]'
    same "$(hutch kill --json box "$pid" | jq .wasRunning)" false
    refused "no more input" hutch attach box "$pid" <<<late
    hutch release box "$pid"
    refused "no process $pid" hutch logs box "$pid"
    refused "not a process id" hutch logs box 1x

    pid=$(hutch spawn --json box -- sleep 796 | jq -r .pid)
    hutch attach box "$pid" &
    refused "no signal" hutch kill -s NOPE box "$pid"
    hutch kill -s TERM box "$pid"
    run wait $!
    same "$status" 143
    run hutch wait box "$(hutch spawn --timeout 100ms box -- sleep 796)"
    same "$status" 124

    same "$(hutch logs -f box "$(seq 100000 | hutch spawn -i box -- wc -l)")" 100000

    hutch stop box
    same "$(hutch ps --json box)" "[]"
    refused "not running" hutch wait box "$pid"
    same "$(hutch info --json box | jq -r .status)" stopped
}

halfway() { [ "$(hutch logs --json box "$pid" | jq -c '[.stdoutBytes, .stdout, .stdoutNextOffset]')" = '[3,"a",1]' ]; }

test_logs_tell_what_was_dropped() {
    start_box
    pid=$(hutch spawn --retain 4 box -- $'printf 0123456789 # \033[2J\xff')
    hutch wait box "$pid"
    run hutch logs box "$pid"
    same "$out" 6789
    has "$err" "6 bytes of stdout were dropped"
    same "$(hutch logs --stdout-offset 8 box "$pid" 2>&1)" 89
    same "$(hutch logs --json box "$pid" | jq -c '[.stdout, .stdoutOffset, .stdoutNextOffset]')" '["6789",6,10]'
    lacks "$(hutch ps box)" $'\033'
    pid=$(hutch spawn box -- 'printf "a\342\202"; read x')
    eventually halfway
    refused "at most 256M" hutch spawn --retain 1G box -- true
    refused "number of bytes" hutch logs --stdout-offset -1 box "$pid"
    run sh -c '{ hutch logs -f box "$1" 2>/dev/null; echo $? >&2; } | head -n 1' sh "$(hutch spawn box -- yes)"
    same "$err" 141
}

run_tests "$@"
