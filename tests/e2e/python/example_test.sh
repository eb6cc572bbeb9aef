#!/usr/bin/env bash
# Runs examples/eval_tasks.py from the wheel, and checks every task's outcome and patch.
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
root=$(cd "$(dirname "$0")/../../.." && pwd)

# Other suites have cgroups beside ours, so the example runs in cgroups of its own. That needs root
# and cgroup v1, where a sandbox's cgroups lie below its caller's.
make_cgroups() {
    local controller path
    for controller in memory pids; do
        path=/sys/fs/cgroup/$controller$(sed -n "s/^[0-9]*:$controller://p" /proc/self/cgroup)
        if [ -w "$path/cgroup.procs" ]; then
            mkdir "$path/example-$$"
            echo "$path/example-$$"
        fi
    done
}

join_cgroups() {
    local cgroup
    for cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
}

# The server and its helpers inherit the example's environment.
no_process_has() { ! grep -qszxF "HUTCH_EXAMPLE_RUN=$1" /proc/[0-9]*/environ; }

expected_outcomes() {
    seq 200 | sed 's/.*/task &: exit code 0/; 7s/:.*/: timed out/; 13s/:.*/: out of memory/'
}

# Each patch has to apply to the checkpoint's file, and to change nothing but its task's line.
check_patches() {
    local number
    git init -q project
    { seq 200 | sed 's/$/ todo/'; echo 'slow setup, done once'; } >prepared
    for number in $(seq 200); do
        cp prepared project/issues.txt
        git -C project apply "../patches/$number.patch"
        sed "${number}s/todo/done/" prepared | cmp - project/issues.txt
    done
    same "$(ls project)" issues.txt
}

test_the_example_runs_200_tasks_and_leaves_nothing() {
    local mounts
    [ "$(wc -l <"$root/examples/eval_tasks.py")" -lt 40 ]
    /usr/bin/python3 -m venv venv
    venv/bin/pip install --quiet --no-index --disable-pip-version-check "$HUTCH_TEST_BUILD"/hutch-*.whl
    mapfile -t cgroups < <(make_cgroups)
    trap 'rmdir "${cgroups[@]}" 2>/dev/null || true' EXIT
    mounts=$(cat /proc/self/mountinfo)
    (
        join_cgroups "${cgroups[@]}"
        HUTCH_EXAMPLE_RUN=$PWD exec venv/bin/python -W error "$root/examples/eval_tasks.py" "${HUTCH_TEST_IMAGES}busybox"
    ) >outcomes 2>complaints || fail "the example failed: $(cat complaints)"
    same "$(cat complaints)" ""
    diff outcomes <(expected_outcomes)
    check_patches

    # The base image stays, as it does after a pull. Nothing uses it any more.
    hutch images rm "${HUTCH_TEST_IMAGES}busybox"
    same "$(hutch list --json) $(hutch checkpoints --json) $(hutch images --json)" "[] [] []"
    same "$(leftovers)" ""
    same "$(find "$HUTCH_HOME"/{locks,owners,embedded/{checkpoints,layers,images,names}} -mindepth 1 -maxdepth 1)" ""
    same "$(cat /proc/self/mountinfo)" "$mounts"
    eventually no_process_has "$PWD"
    # A cgroup can be removed only if it has neither a process nor another cgroup in it.
    [ ${#cgroups[@]} = 0 ] || eventually rmdir "${cgroups[@]}"
}

run_tests "$@"
