#!/usr/bin/env bash
# What is particular to Apple's engine, against its double.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

calls=$HUTCH_TEST_DIR/apple/calls.jsonl
switch() {
    "$HUTCH_TEST_RIG" switch "$1" on
    # shellcheck disable=SC2064 # the name as it is now
    trap "\"\$HUTCH_TEST_RIG\" switch $1 off" EXIT
}

test_it_is_mastras_provider_and_mounts_the_guest() {
    box
    same "$(hutch info --json box | jq -r '"\(.name) \(.provider) \(.transport)"')" "AppleContainerSandbox apple-container link"
    has "$(hutch instructions box)" "Apple container sandbox"
    same "$(inside 'ls /.hutch; ls -A /tmp')" guest
}

test_state_that_apple_cannot_mount_gets_the_guest_streamed() {
    export HUTCH_HOME=$PWD/a,b:c
    refused "cannot mount hutch's guest" box
    box --allow-private all
    same "$(inside 'ls -A /tmp | cut -c1-12')" .hutch-guest
}

test_values_that_apple_cannot_take_are_refused_before_a_pull() {
    mkdir 'a:b,c'
    touch a:file precious
    : >"$calls"
    local start=(hutch start --image "${HUTCH_TEST_IMAGES}absent")
    refused "'cpus'" "${start[@]}" --cpus 1.5
    refused "'memory'" "${start[@]}" -m 64M
    refused "'labels'" "${start[@]}" -l a=b=c
    refused "'volumes'" "${start[@]}" -v a:b,c:/v
    refused "'volumes'" "${start[@]}" -v a:file:/v
    refused "'publishedPorts'" "${start[@]}" -p 8080:1
    refused "'network'" "${start[@]}" --network host
    refused "'pidsLimit'" "${start[@]}" --pids-limit 9
    refused "SSH_AUTH_SOCK" env -u SSH_AUTH_SOCK "${start[@]}" --ssh
    refused "is not a stale socket" "${start[@]}" --publish-socket precious:/s
    test -e precious
    same "$(or_none grep -cE '"(run|pull)"' "$calls")" 0
}

test_stale_socket_is_replaced() {
    /usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("stale")'
    box --publish-socket stale:/s
}

test_missing_program() {
    refused "install Apple's container" env PATH=/nowhere "$(command -v hutch)" list
}

test_stopped_service() {
    switch stopped
    refused 'run `container system start`' box
    run hutch doctor --image "$busybox"
    same "$status" 125
    has "$(grep '^FAILED *service' <<<"$out")" 'container system start'
}

test_version_before_1() {
    box
    switch old
    refused "1.0 or later" hutch start --id new --image "$busybox"
    refused "1.0 or later" inside true
    run hutch doctor --image "$busybox"
    same "$status" 125
    has "$out" "too old"
}

test_stuck_service() {
    switch hang
    HUTCH_ENGINE_TIMEOUT=1s refused "container inspect did not answer" box
    has "$err" "Its service may be stuck"
}

test_exec_transport_takes_over_with_a_warning() {
    switch no-guest
    refused "hutch's guest cannot run in it" box
    has "$(hutch doctor --image "$busybox" || :)" "--allow-private all"
    run hutch run --image "$busybox" --allow-private all --json --timeout 9 -- 'echo out; exit 124'
    same "$(jq -c '[.stdout, .exitCode, .timedOut]' <<<"$out")" '["out\n",124,false]'
    has "$err" "warning: no guest runs in the sandbox"
    box --allow-private all 2>/dev/null
    same "$(hutch info --json box | jq -r .transport)" exec
}

run_tests "$@"
