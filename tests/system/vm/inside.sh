#!/bin/bash
# The virtual machine runs this as a service. It runs the suites, reboots, and checks that the
# sandboxes survived.
set -eu
# shellcheck source=tests/system/vm/session.sh
. /hutch/tests/system/vm/session.sh
# shellcheck source=tests/support/images.sh
. /hutch/tests/support/images.sh

tests=/hutch/tests
vm=$tests/system/vm
on_rig="$tests/with_rig.sh embedded /hutch/build"
contract_tests="'lifecycle_*' 'command_*' 'limit_*' 'info_*' 'tree_ends_*' 'filesystem_*'"
# The rest of that suite would take too long under emulation. cgroups.sh kills a start by the clock.
crash_tests="test_a_running_sandbox_counts_as_left_over test_killed_start_is_cleaned_by_destroy"
crash_tests+=" test_killed_destroy_is_completed_by_the_next test_a_killed_shim_fails_the_start_and_leaves_nothing"

# This lists the scopes of every user's systemd, and the cgroups that were made without one.
no_cgroup_is_left() {
    local left
    left=$(find /sys/fs/cgroup -name 'hutch-*'; systemctl list-units --all --plain --no-legend 'hutch-*')
    [ -z "$left" ] || echo "Left $1: $left" >>$failures
}

test_native_runner() {
    as "$1" "hutch doctor" "hutch doctor"
    as "$1" "cgroups" "$on_rig $vm/cgroups.sh"
    as "$1" "volumes" "$on_rig $vm/volumes.sh"
    as "$1" "the contract" "$on_rig contract $contract_tests"
    as "$1" "isolation" "$on_rig $tests/engine/embedded/isolation_test.sh"
    as "$1" "kill -9" "CRASH_CALLS='rename bind rmdir wait4' $on_rig $tests/e2e/lifecycle/crash_test.sh $crash_tests"
    no_cgroup_is_left "by the suites of $1"
}

before_reboot() {
    describe_machine
    # A user's systemd would otherwise stop between the sessions, and take any leftover scope with it.
    loginctl enable-linger tester
    as tester "rootless $(podman --version)" "$tests/with_rig.sh rootless_podman /hutch/build $vm/podman.sh"
    hide_runtimes
    as root "$(apparmor_parser --version | sed -n 1p)" "$on_rig $vm/apparmor.sh"
    for user in root tester; do test_native_runner $user; done

    make_images /var/images
    chmod -R a+rX /var/images
    for user in root tester; do as $user "each runner" "$vm/runners.sh before_reboot"; done
    touch /var/rebooted
    sync
    systemctl reboot --force --force
}

after_reboot() {
    for user in root tester; do as $user "each runner, after a reboot" "$vm/runners.sh after_reboot"; done
    no_cgroup_is_left "after the reboot"
    finish
}

if [ -e /var/rebooted ]; then after_reboot; else before_reboot; fi
