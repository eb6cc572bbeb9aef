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

# without_namespaces SETUP: runs SETUP as root, then `hutch doctor` as a user who can make no user namespace.
without_namespaces() {
    HUTCH_HOME=$PWD/home unshare --map-root-user --mount sh -ec "$1"'
        echo 1 >/proc/sys/user/max_user_namespaces
        exec unshare --map-user=1000 --map-group=1000 hutch doctor'
}

test_apparmor_rule_names_the_shim() {
    run without_namespaces 'mount -t tmpfs sysctls /proc/sys/kernel
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns'
    has "$(grep '^FAILED *user namespace' <<<"$out")" \
        "profile hutch-shim \"$(echo "$PWD"/home/programs/*/hutch-shim)\" flags=(unconfined) { userns, }"
    run without_namespaces :
    has "$(grep '^FAILED *user namespace' <<<"$out")" "cannot make a user namespace"
}

run_tests "$@"
