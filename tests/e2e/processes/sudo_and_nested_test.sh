#!/usr/bin/env bash
# The options `sudo` and `nested` with real programs on the embedded engine, started by root and by a normal user.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/debian.sh
. "$(dirname "$0")/../../support/debian.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

bubblewrap='bwrap --unshare-all --hostname inner --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp'

on_host_image() { hutch run --image host --network none "$@"; }

test_debians_su_installs_a_package_only_with_sudo() {
    debian_image debian:base
    mkdir -p package/{DEBIAN,etc}
    printf '%s\n' 'Package: greeting' 'Version: 1' 'Architecture: all' 'Maintainer: Nobody' 'Description: A file' >package/DEBIAN/control
    echo hello >package/etc/greeting
    dpkg-deb --root-owner-group --build package greeting.deb >/dev/null

    hutch start --id box --image oci:debian:base --network none >/dev/null
    hutch cp greeting.deb box:/opt/greeting.deb
    hutch exec box -- 'useradd --create-home agent && passwd --delete root' >/dev/null
    hutch checkpoint box prepared
    local as_agent=(hutch run --from prepared --user agent)
    local line='su - root -c "dpkg --install /opt/greeting.deb" >/dev/null && echo "$(id -un) $(cat /etc/greeting)"'
    same "$("${as_agent[@]}" --sudo -- "$line")" "agent hello"
    run "${as_agent[@]}" -- "$line"
    same "$status $out" "1 "
    has "$err" "su: "
    hutch checkpoints rm prepared
}

test_sudo_is_refused_with_the_host_image() {
    refused "option 'sudo'" on_host_image --sudo -- true
}

test_bubblewrap_runs_only_with_nested() {
    local user
    for user in 0 1000; do
        same "$(on_host_image --user $user --nested -- "$bubblewrap sh -c 'echo \$(id -u) \$(uname -n) /proc/[0-9]*'")" \
            "$user inner /proc/1 /proc/2"
        run on_host_image --user $user -- "$bubblewrap true"
        same "$status" 1
        has "$err" "bwrap: "
    done
}

test_nested_leaves_the_hosts_kernel_settings_closed() {
    local line='for file in sys/kernel/core_pattern sysrq-trigger; do [ -w /proc/$file ] || echo closed; done'
    same "$(on_host_image --nested -- "$line" | xargs)" "closed closed"
}

test_a_timeout_ends_a_nested_sandbox() {
    start_box --image host --network none --nested
    run hutch exec box --timeout 1 -- "$bubblewrap --new-session sh -c 'setsid sleep 600 & sleep 600'"
    same "$status" 124
    same "$(hutch exec box -- 'cat /proc/[0-9]*/comm' | or_none grep -c '^sleep')" 0
}

test_gdb_turns_address_randomisation_off() {
    run on_host_image -- 'gdb -q -batch -ex run --args cat /proc/self/personality'
    has "$out" 00040000
    lacks "$err" randomization
}

test_a_normal_user_has_both_options() {
    passes_as_user tester:200000:65536 bash -ec 'tests/e2e/processes/sudo_and_nested_test.sh "$@"
        tests/engine/shared/privileges_test.sh test_sudo_gives_root_to_commands_and_to_the_main_process \
            test_sudo_gives_no_capability_that_passes_the_fence test_a_32_bit_program_is_killed_and_told_why \
            test_a_model_is_told_where_a_directory_cannot_be_renamed' \
        bash test_bubblewrap_runs_only_with_nested test_nested_leaves_the_hosts_kernel_settings_closed
}

run_tests "$@"
