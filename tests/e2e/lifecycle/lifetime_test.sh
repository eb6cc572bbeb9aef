#!/usr/bin/env bash
# How long a sandbox lives: whether it is ephemeral, its idle timeout, and what a stop does to a command.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

image=${HUTCH_TEST_IMAGES}busybox

# listed FILTER: whether the filter is true of the sandbox "box". A listing neither starts nor wakes it.
listed() { hutch list --json | jq -e ".[] | select(.id == \"box\") | $1" >/dev/null; }
await_stop() { eventually listed '.status == "stopped"'; }

# Leaves a `hutch run`, whose pid is $runner, waiting for the file "end".
begin_run() {
    hutch run --id box --image "$image" "$@" -- 'echo up; until [ -e end ]; do sleep 0.05; done' >run.out &
    runner=$!
    eventually grep up run.out
}

kill_run() {
    kill -KILL "$runner"
    wait "$runner" 2>/dev/null || true
    await_stop
}

pruned_sandboxes() {
    local answer
    answer=$(hutch prune --json) || return
    pruned=$(jq -c '[.removed[] | select(.kind == "sandbox").name]' <<<"$answer")
}

test_start_makes_the_sandbox_of_a_killed_run_permanent() {
    begin_run
    kill_run
    listed .ephemeral
    start_box
    hutch exec box -- 'echo work >file'
    hutch stop box
    pruned_sandboxes
    same "$pruned" '[]'
    listed '.ephemeral == false'

    # A lost record must not hand it back to prune.
    echo '{' | tee "$HUTCH_HOME"/records/* >/dev/null
    pruned_sandboxes
    same "$pruned" '[]'
    same "$(hutch exec box -- cat file)" work
}

test_start_makes_the_sandbox_of_a_live_run_permanent() {
    local pid
    begin_run
    start_box
    pid=$(hutch spawn box -- cat)
    hutch exec box -- 'echo work >file; touch end'
    wait "$runner"
    same "$(echo alive | hutch attach box "$pid")" alive
    same "$(hutch exec box -- cat file)" work
}

test_start_with_an_id_alone_restarts_the_sandbox_as_it_is() {
    refused "after --id" hutch start box
    begin_run -e A=stored -w /work --timeout 70s
    kill_run
    refused '`hutch start box`' hutch start --id box
    refused "'image' is fixed" hutch start box --image "$image"
    same "$(hutch start box --idle-timeout 1h)" box
    listed '.status == "running" and .ephemeral == false and .config.timeout == 70000 and .config.idleTimeout == 3600000'
    same "$(hutch exec box -- 'echo $A $PWD')" "stored /work"
}

test_run_in_an_existing_sandbox_stores_the_idle_timeout_that_it_is_given() {
    start_box
    hutch run --id box --image "$image" --idle-timeout 1s -- true
    listed '.config.idleTimeout == 1000 and .ephemeral == false'
    await_stop
}

test_run_in_an_existing_sandbox_keeps_the_stored_idle_timeout() {
    start_box --idle-timeout 1s
    hutch stop box
    hutch run --id box --image "$image" -- true
    await_stop
    listed '.config.idleTimeout == 1000'
}

answered() { grep -q 'exit code' answer; }

test_command_that_exits_0_on_a_stop_is_no_success() {
    local line='trap "exit 0" TERM; touch up.$$; while :; do sleep 0.05; done' pid plain json follower status=0
    start_box
    hutch exec box -- "$line" 2>plain.err &
    plain=$!
    hutch exec --json box -- "$line" >result &
    json=$!
    pid=$(hutch spawn box -- "echo up; $line")
    hutch attach box "$pid" >attach.out 2>attach.err &
    follower=$!
    {
        jq -cn --arg line "$line" '{jsonrpc: "2.0", id: 1, method: "tools/call", params: {name: "execute_command", arguments: {command: $line}}}'
        eventually answered
    } | hutch mcp --id box --image "$image" >answer &
    eventually grep up attach.out
    eventually hutch exec box -- '[ $(ls up.* | wc -l) = 4 ]'
    hutch stop box

    for pid in "$plain" "$json" "$follower"; do
        status=0
        wait "$pid" || status=$?
        same "$status" 143
    done
    wait
    has "$(cat plain.err)" "because the sandbox has stopped"
    has "$(cat attach.err)" "because the sandbox has stopped"
    same "$(jq -c '[.success, .exitCode, .killed, .stopped]' result)" '[false,143,true,true]'
    has "$(jq -r '.result.content[0].text' answer)" "because the sandbox was stopped; exit code 143"
}

run_tests "$@"
