#!/usr/bin/env bash
# kill -9 at every step of start, pull and destroy.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

# Every call by which hutch changes state or waits for a helper that does. A slow machine may name
# fewer in CRASH_CALLS.
CALLS=${CRASH_CALLS:-mkdir rename unlink rmdir symlink flock bind write sendto poll wait4}

# each_kill BEFORE AFTER COMMAND...: kills the command at each such call in turn. BEFORE prepares each
# attempt, and AFTER checks what it left.
each_kill() {
    local before=$1 after=$2 call count kills=0
    shift 2
    for call in $CALLS; do
        for ((count = 1; count < 40; count++)); do
            $before
            run sh -c '"$@"; exit $?' sh strace -o /dev/null -e "inject=?$call:signal=KILL:when=$count" "$@"
            [[ $status == 0 || $status == 137 ]] || fail "exit $status at $call $count: $err"
            $after
            [ $status = 137 ] || break
            kills=$((kills + 1))
        done
    done
    echo "      $kills kills"
    [ $kills -ge "$(wc -w <<<"$CALLS")" ]
}

# Other suites have cgroups beside ours, which are named after a container's id.
touch "$HUTCH_TEST_DIR/ids"
container_json=$HUTCH_HOME/embedded/containers/box/container.json
note_id() { jq -r .id "${1-$container_json}" 2>/dev/null >>"$HUTCH_TEST_DIR/ids" || true; }
cgroups() {
    sed -n 's|^[0-9]*:\([^:]*\):\(.*\)|/sys/fs/cgroup/\1\2|p' /proc/self/cgroup |
        { xargs -I{} find {} -maxdepth 1 -name 'hutch-*' 2>/dev/null || true; } |
        or_none grep -Ff "$HUTCH_TEST_DIR/ids"
}
no_leftovers() { ! grep . <<<"$(leftovers; cgroups)"; }

start_host_box() {
    hutch start --id box --image host >/dev/null
    note_id
}
destroy_box() {
    note_id
    hutch destroy --json box >/dev/null
    eventually no_leftovers
}
use_box() {
    start_host_box
    same "$(hutch exec box -- echo ok)" ok
    destroy_box
}

test_a_running_sandbox_counts_as_left_over() {
    start_host_box
    ! no_leftovers >/dev/null || fail "nothing was seen"
}

test_the_cgroup_of_a_running_sandbox_counts_as_left_over() {
    [ "$(id -u)" = 0 ] || not_applicable "only root's sandboxes have a cgroup below the caller's"
    start_host_box
    has "$(cgroups)" hutch-
}

test_killed_start_is_completed_by_the_next() {
    each_kill true use_box hutch start --id box --image host
}

test_killed_start_is_cleaned_by_destroy() {
    each_kill true destroy_box hutch start --id box --image host
}

test_killed_destroy_is_completed_by_the_next() {
    each_kill start_host_box destroy_box hutch destroy box
}

test_killed_destroy_lets_the_sandbox_start() {
    each_kill start_host_box use_box hutch destroy box
}

read_file() { same "$(hutch exec box -- cat file)" kept; }

test_killed_restart_keeps_the_files() {
    start_host_box
    hutch exec box -- 'echo kept >file'
    each_kill "hutch stop box" read_file hutch exec box -- true
}

image=${HUTCH_TEST_IMAGES}busybox
use_image() {
    same "$(hutch run --image "$image" -- 'echo $FROM_IMAGE')" yes
    hutch images rm "$image"
    same "$(ls "$HUTCH_HOME/embedded/images")" ""
    eventually no_leftovers
}

test_killed_pull_is_completed_by_the_next() {
    each_kill true use_image hutch pull "$image"
}

# A kill at one of hutch's own calls misses the moments when only its helpers are at work, so this
# test kills by the clock. The steps grow, so that they cover the start on a slow machine too.
test_start_killed_while_the_runner_works() {
    local us
    for ((us = 1500; us <= 60000; us += us / 12)); do
        # The next call follows at once, while the runner's orphans are still busy.
        sh -c 'timeout --foreground -s KILL "$1" hutch start --id box --image host; cat "$2" >seen; hutch destroy box' \
            sh "${us}e-6" "$container_json" >/dev/null 2>&1
        note_id seen
        eventually no_leftovers
        run sh -c '"$@"; exit $?' sh timeout --foreground -s KILL "${us}e-6" hutch start --id box --image host
        use_box
    done
}

needs_to_trace_the_shim() {
    [[ $(id -u) == 0 || $HUTCH_TEST_TRAITS != *many-users* ]] || not_applicable "newuidmap is not setuid under strace"
}

# hutch itself makes none of these calls, so it outlives the shim or the container's first process.
test_a_killed_shim_fails_the_start_and_leaves_nothing() {
    needs_to_trace_the_shim
    local call
    for call in unshare setns mount open_tree move_mount sethostname pivot_root capset; do
        run strace -f -o /dev/null -e "inject=$call:signal=KILL:when=1" hutch start --id box --image host --network none
        has "$status $err" "125 hutch: cannot start sandbox 'box': the start"
        has "$err" "killed by signal 9"
        eventually no_leftovers
    done
    use_box
}

test_a_killed_deletion_is_finished_by_the_next_call() {
    needs_to_trace_the_shim
    # Only the process that deletes the sandbox's files removes so many directories.
    same "$(strace -f -o trace -e trace=rmdir -e inject=rmdir:signal=KILL:when=50 \
        hutch run --image host --network none -- 'mkdir $(seq 100); echo ok')" ok
    grep -q '/scratch/.*= ?$\|rmdir resumed>.*= ?$' trace
    use_box
}

run_tests "$@"
