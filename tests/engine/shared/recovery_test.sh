#!/usr/bin/env bash
# Clients that are killed or late, and an engine that hangs on one container.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/engines.sh
. "$(dirname "$0")/../../support/engines.sh"

# wrapper LINES: writes a program that runs the lines and then the engine's program.
wrapper() {
    printf '#!/bin/sh\ncd %q\n%s\nexec %s "$@"\n' "$PWD" "$1" "$cli" >wrapper
    chmod +x wrapper
}

test_prune_removes_the_container_of_a_run_that_was_killed_in_its_start() {
    wrapper "[ \$1 != run ] || { $cli \"\$@\" >/dev/null && kill -KILL \$PPID; exit; }"
    run hutch run --id early --image "$busybox" --container-binary ./wrapper -- true
    same "$status" 137
    "$HUTCH_TEST_RIG" is_running early
    same "$(hutch prune --json | jq -c '[.removed[].name]')" '["early"]'
    same "$(hutch list --json)" '[]'
}

test_one_container_that_hangs_hides_no_other() {
    local id
    start_box
    id=$(hutch info --json box | jq -r .containerId)
    hutch run --id left --image "$busybox" -- 'echo up; sleep 60' >run.out &
    eventually grep up run.out
    kill -KILL $!
    wait $! 2>/dev/null || true
    eventually sh -c '! "$HUTCH_TEST_RIG" is_running left'
    wrapper "case \" \$* \" in *' $id '* | *' box '*) exec sleep 600 ;; esac"

    run env HUTCH_ENGINE_TIMEOUT=3s hutch list --json --container-binary ./wrapper
    same "$status $(jq -r '.[].status' <<<"$out" | xargs) $(jq -r '.[1].id' <<<"$out")" "0 error stopped left"
    [[ $(jq -r '.[0].error' <<<"$out") =~ container\ \'(box|$id)\'.*did\ not\ answer ]]

    # A failure takes the same path as a timeout, and is quicker.
    sed -i 's/exec sleep 600/echo broken >\&2; exit 1/' wrapper
    run hutch prune --container-binary ./wrapper
    same "$status" 125
    [[ $out =~ removed\ +sandbox\ +left && $err =~ container\ \'(box|$id)\' ]]
    same "$("$HUTCH_TEST_RIG" names)" box
}

test_sandbox_restarts_after_the_state_was_deleted() {
    export HUTCH_HOME=$PWD/home
    start_box
    inside 'echo kept >file'
    hutch stop box
    rm -r home
    HUTCH_HOME=$PWD/other refused "created with another HUTCH_HOME" inside true
    same "$(inside 'cat file; ls /.hutch' | xargs)" "kept guest"
}

test_sandbox_that_ran_while_the_state_was_deleted_restarts() {
    export HUTCH_HOME=$PWD/home
    start_box
    inside 'echo kept >file'
    rm -r home
    same "$(inside 'cat file; ls /.hutch' | xargs)" "kept guest"
}

# The container is created with the directory that an earlier hutch would have given it.
test_sandbox_of_an_earlier_version_restarts_after_the_state_was_deleted() {
    export HUTCH_HOME=$PWD/home
    hutch run --image "$busybox" -- true
    local current earlier=0123456789abcdef
    current=$(basename "$(dirname home/programs/*/guest)")
    cp -r home/programs/{"$current",$earlier}
    printf '#!/bin/bash\nexec %s "${@/%s/%s}"\n' "$cli" "$current" $earlier >earlier
    chmod +x earlier
    start_box --container-binary ./earlier
    hutch stop box
    rm -r home
    same "$(inside ls /.hutch) $(ls home/programs/$earlier)" "guest guest"
}

test_no_guest_is_written_to_the_directory_of_a_planted_container() {
    local mounted=$PWD/programs/0123456789abcdef
    mkdir -p "$mounted"
    "$HUTCH_TEST_RIG" plant box '{"mastra.sandbox": "true", "mastra.sandbox.id": "box", "hutch.guest-mounted": "true"}' \
        -v "$mounted:/.hutch"
    "$HUTCH_TEST_RIG" kill_container box
    same "$(inside echo started) $(ls -A "$mounted")" "started "
}

# The client misses its deadline, and gets the lock only after others have restarted the sandbox.
late_deadline() {
    local transport=$1 late status=0 lock
    start_box
    exec {lock}>"$HUTCH_HOME/locks/box"
    flock "$lock"
    hutch exec --transport "$transport" --timeout 300ms box -- 'kill -STOP -1; sleep 600' 2>late.err {lock}>&- &
    late=$!
    eventually grep "holds the lock" late.err
    suspend_between_attempts "$late"
    exec {lock}>&-
    "$HUTCH_TEST_RIG" kill_container box
    start_box
    kill -CONT "$late"
    wait "$late" || status=$?
    same "$status" 125
    "$HUTCH_TEST_RIG" is_running box
}

# A client that polls for a lock holds a part of it for a moment.
suspend_between_attempts() {
    until kill -STOP "$1" && eventually grep '^State:.T' "/proc/$1/status" && ! grep -qs '^lock:' "/proc/$1"/fdinfo/*; do
        kill -CONT "$1"
    done
}

test_late_deadline_spares_a_later_boot() { late_deadline link; }
test_late_deadline_on_the_exec_transport_spares_a_later_boot() { late_deadline exec; }

test_exec_transport_command_that_exits_0_on_a_stop_has_not_succeeded() {
    local status=0
    export HUTCH_TRANSPORT=exec
    start_box
    hutch exec --json box -- 'trap "exit 0" TERM; touch up; while :; do sleep 0.05; done' >result &
    eventually inside test -e up
    hutch stop box
    wait $! || status=$?
    same "$status $(jq -c '[.success, .killed, .stopped]' result)" '143 [false,true,true]'
}

test_start_frees_a_sandbox_from_a_run_on_the_exec_transport() {
    export HUTCH_TRANSPORT=exec
    hutch run --id box --image "$busybox" -- 'echo up; until [ -e end ]; do sleep 0.05; done' >run.out &
    eventually grep up run.out
    start_box
    inside 'sleep 601 >/dev/null 2>&1 & touch end'
    wait $!
    same "$(inside 'ps -o args | grep -c "^sleep 601"')" 1
}

run_tests "$@"
