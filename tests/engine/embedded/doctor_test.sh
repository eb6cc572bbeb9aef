#!/usr/bin/env bash
# What `hutch doctor` says on machines that lack something. Private namespaces simulate each machine.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

test_tun_device_that_is_out_of_reach() {
    chmod 600 /dev/net/tun
    trap 'chmod 666 /dev/net/tun' EXIT
    run as_user "" hutch doctor
    has "$(grep '^ok *sandbox' <<<"$out")" started
    has "$(grep '^FAILED *network' <<<"$out")" 'chmod 666 /dev/net/tun`. `--network none` works'
    has "$(grep '^note *memory' <<<"$out")" "cannot honour option 'memory'"
    # The command of `make run` must work on such a machine too.
    eval "as_user '' $(make -sn -C "$tests/.." -o deps -o all run | sed 's|^build/||')" | grep Hello >/dev/null
}

# without_namespaces LIMIT: runs `hutch doctor` as a user who has used up that limit on user namespaces.
# AppArmor's rule is on, and is not the cause.
without_namespaces() {
    HUTCH_HOME=$PWD/home unshare --map-root-user --mount sh -ec 'mount -t tmpfs sysctls /proc/sys/kernel
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
        echo 1 >/proc/sys/user/max_user_namespaces
        mount -t tmpfs sysctls /proc/sys/user
        echo "$0" >/proc/sys/user/max_user_namespaces
        exec unshare --map-user=1000 --map-group=1000 hutch doctor' "$1"
}

test_limit_on_user_namespaces_is_named() {
    run without_namespaces 0
    has "$(grep '^FAILED *user namespace' <<<"$out")" "sudo sysctl user.max_user_namespaces=16384"
    run without_namespaces 1
    has "$(grep '^FAILED *user namespace' <<<"$out")" "the limit on their number or depth is reached"
    lacks "$out" AppArmor
}

run_tests "$@"
