#!/usr/bin/env bash
# The native runner on cgroup v2, with systemd and without. inside.sh runs this as each user.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"

container=$HUTCH_HOME/embedded/containers/box
start_options=(--id box --image host --network none)
limits=(-m 128M --pids-limit 100 --cpus 0.5)
manager=--user
if [ "$(id -u)" = 0 ]; then manager=--system; fi

container_id() { jq -r .id "$container/container.json"; }
guest_pid() { cat "$container/pid"; }
guest_cgroup() { cut -d: -f3- "/proc/$(guest_pid)/cgroup"; }
scope() { basename "$(guest_cgroup)"; }
limits_in_force() { cat "/sys/fs/cgroup$(guest_cgroup)"/{memory.max,memory.swap.max,pids.max,cpu.max} | xargs; }
expected_limits="134217728 0 100 50000 100000"

cgroups() {
    find /sys/fs/cgroup -name 'hutch-*'
    systemctl $manager list-units --all --plain --no-legend 'hutch-*'
}
no_cgroup_is_left() { ! grep . <<<"$(cgroups)"; }
is_stopped() { [ "$(hutch info --json box | jq -r .status)" = stopped ]; }
nothing_is_left() { ! grep . <<<"$(leftovers; cgroups)"; }

# Without this trait the contract suite would pass over its tests of limits.
test_the_rig_declares_limits() {
    has "$HUTCH_TEST_TRAITS" "limits pids-limit part-cpus"
}

test_sandbox_is_a_scope_whose_limits_outlast_a_reload() {
    hutch start "${start_options[@]}" "${limits[@]}" >/dev/null
    has "$(guest_cgroup)" ".slice/hutch-$(container_id)-"
    same "$(systemctl $manager is-active "$(scope)")" active
    same "$(limits_in_force)" "$expected_limits"
    # A reload makes systemd write the limits that it knows of over any others.
    systemctl $manager daemon-reload
    same "$(limits_in_force)" "$expected_limits"
    hutch stop box
    eventually no_cgroup_is_left
}

# systemd removes a scope only a moment after its last process has gone.
test_sandbox_restarts_at_once_however_it_ended() {
    hutch start "${start_options[@]}" "${limits[@]}" >/dev/null
    hutch stop box
    hutch exec box -- true
    kill -KILL "$(guest_pid)"
    eventually is_stopped
    hutch exec box -- true
    systemctl $manager stop "$(scope)"
    hutch exec box -- true
    same "$(limits_in_force)" "$expected_limits"
}

# Emulation stretches a start, so the moments of the kills are shares of its measured time.
test_killed_start_leaves_no_scope() {
    hutch run --image host -- true
    local began=${EPOCHREALTIME/./} start_us tenths
    hutch start "${start_options[@]}" >/dev/null
    start_us=$((${EPOCHREALTIME/./} - began))
    hutch destroy box
    for tenths in 2 3 4 5 6 7 8 9; do
        run sh -c '"$@"; exit $?' sh timeout --foreground -s KILL "$((start_us * tenths / 10))e-6" \
            hutch start "${start_options[@]}"
        hutch destroy --json box >/dev/null
        eventually nothing_is_left
    done
}

# systemd is held still until hutch has been killed. The shim's new parent is a subreaper that never
# reaps, so a shim that died with hutch would keep its pid, as it does for a moment in any case.
test_start_killed_while_systemd_makes_the_scope_leaves_none() {
    [ "$(id -u)" != 0 ] || not_applicable "the system's systemd cannot be held still"
    systemd=$(systemctl show --value --property MainPID "user@$UID.service")
    kill -STOP "$systemd"
    # These numbers are prctl() and PR_SET_CHILD_SUBREAPER.
    perl -e 'syscall(157, 36, 1); exec @ARGV' \
        sh -c 'hutch start "$@" & echo $! >pid; exec sleep 600' sh "${start_options[@]}" &
    reaper=$!
    trap 'kill -CONT "$systemd"; kill "$reaper"' EXIT
    eventually pgrep -x busctl
    sleep 2
    kill -KILL "$(cat pid)"
    sleep 1
    kill -CONT "$systemd"
    eventually busctl_has_ended
    hutch destroy box
    eventually nothing_is_left
}

busctl_has_ended() { ! pgrep --runstates R,S,D -x busctl; }

# without_systemd CGROUP COMMAND...: runs the command in that cgroup, where it finds no sign of systemd.
without_systemd() {
    unshare --mount sh -ec 'mount -t tmpfs empty /run/systemd; echo $$ >"/sys/fs/cgroup$0/cgroup.procs"; exec "$@"' "$@"
}

test_without_systemd_the_root_cgroup_gives_limits() {
    [ "$(id -u)" = 0 ] || not_applicable "only root makes cgroups without systemd"
    without_systemd / hutch start "${start_options[@]}" "${limits[@]}" >/dev/null
    same "$(guest_cgroup)" "/hutch-$(container_id)"
    same "$(limits_in_force)" "$expected_limits"
    without_systemd / hutch destroy box
    eventually nothing_is_left
}

test_without_systemd_another_cgroup_refuses_limits() {
    [ "$(id -u)" = 0 ] || not_applicable "only root makes cgroups without systemd"
    local own
    own=$(cut -d: -f3- /proc/self/cgroup)
    refused "run hutch under systemd, or in the root cgroup" without_systemd "$own" hutch start "${start_options[@]}" -m 128M
    without_systemd "$own" hutch start "${start_options[@]}" >/dev/null
    same "$(guest_cgroup)" "$own/hutch-$(container_id)"
    without_systemd "$own" hutch destroy box
    eventually nothing_is_left
}

run_tests "$@"
