#!/usr/bin/env bash
# A normal user on a system that restricts user namespaces. A seccomp filter stands in for AppArmor
# here, and tests/system/vm/apparmor.sh tries the real one.
# shellcheck disable=SC2016 # single quotes hold lines for other shells
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../../support/check.sh"
# shellcheck source=tests/support/registry.sh
. "$(dirname "$0")/../../support/registry.sh"
# shellcheck source=tests/support/users.sh
. "$(dirname "$0")/../../support/users.sh"

MANY_IDS=tester:700000:65536
EPERM=1
EACCES=13

# restrict SYSCTL ERRNO: as_user then runs under without_privileges.c, and AppArmor's sysctl has that value.
restrict() {
    cc -o without-privileges "$tests/support/without_privileges.c"
    user_wrapper=(sh -ec 'mount -t tmpfs -o mode=755 sysctls /proc/sys/kernel
        echo "$0" >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
        exec "$@"' "$1" "$PWD/without-privileges" "$2")
}

# Serves $image through a proxy, which writes each request to proxy/requests.
serve_image() {
    trap 'end_process proxy/pid; end_process registry/pid' EXIT
    local registry
    registry=$(start_registry "$PWD/registry")
    push_image "${HUTCH_TEST_IMAGES}busybox" "$registry/app"
    image=$(start_faulty_registry "$PWD/proxy" "$registry")/app
}

test_rule_is_reported_before_any_download() {
    serve_image
    restrict 1 0
    local ids command
    for ids in "$MANY_IDS" ""; do
        for command in "run --image $image -- true" "start --image $image" "pull $image"; do
            # shellcheck disable=SC2086 # the words of a command
            refused "AppArmor restricts user namespaces" as_user "$ids" hutch $command
            has "$err" "sudo apparmor_parser -r"
        done
    done
    [ ! -e proxy/requests ] || fail "the registry was asked: $(cat proxy/requests)"
}

test_rule_is_reported_where_nothing_is_downloaded() {
    restrict 1 0
    run as_user "$MANY_IDS" sh -c 'hutch run --image host -- true; hutch start --image host; hutch list --json'
    same "$(grep -c 'AppArmor restricts user namespaces.*`$' <<<"$err")" 2
    same "$(jq length <<<"$out")" 0
    run as_user "$MANY_IDS" hutch doctor
    has "$(grep '^FAILED *user namespace' <<<"$out")" "sudo apparmor_parser -r"
}

test_commands_in_the_error_install_a_profile_for_the_shim() {
    restrict 1 0
    run as_user "$MANY_IDS" sh -c 'export HUTCH_HOME="$HOME/$0"; hutch run --image host -- true
        echo "$HUTCH_HOME"/programs/*/hutch-shim' "it's a {state} \$HOME"
    local commands=${err#*\`} profile pattern
    # This sudo only notes what it is given.
    bash -ec 'sudo() { echo "$*" >>calls; [ "$1" != tee ] || cat >profile; }; eval "$0"' "${commands%\`}"
    profile=$(cat profile)
    [[ $profile =~ ^'abi <abi/4.0>, profile hutch-shim-'([0-9a-f]{8})' "'([^\"\\{}]*)'" flags=(unconfined) { userns, }'$ ]] ||
        fail "this is not the profile: $profile"
    same "$(xargs <calls)" \
        "tee /etc/apparmor.d/hutch-${BASH_REMATCH[1]} apparmor_parser -r /etc/apparmor.d/hutch-${BASH_REMATCH[1]}"
    pattern=${BASH_REMATCH[2]}
    # shellcheck disable=SC2053 # AppArmor's * and ? are like the shell's
    [[ $out == $pattern ]] || fail "'$pattern' does not match '$out'"
}

test_apparmor_is_blamed_only_if_it_can_be_the_cause() {
    local start=(as_user "$MANY_IDS" hutch start --image host)
    restrict 1 $EACCES
    refused "AppArmor restricts user namespaces" "${start[@]}"
    restrict 0 0
    refused "a new user namespace has no privileges" "${start[@]}"
    lacks "$err" AppArmor
    # This is a container on an Ubuntu host.
    restrict 1 $EPERM
    refused "runs under a seccomp filter" "${start[@]}"
    lacks "$err" AppArmor
}

test_user_with_one_id_can_pull_without_a_namespace() {
    serve_image
    restrict 0 $EPERM
    as_user "" hutch pull "$image" >/dev/null
}

# The check runs the program `true` of the host.
test_cached_start_makes_no_check() {
    same "$(as_user "$MANY_IDS" sh -ec 'mkdir bin; printf "#!/bin/sh\necho checked >>$PWD/log\n" >bin/true
        chmod +x bin/true; PATH=$PWD/bin:$PATH
        for start in first second; do
            echo $start >>log
            hutch run --image "${HUTCH_TEST_IMAGES}busybox" --network none -- true
        done
        xargs <log')" "first checked second"
}

run_tests "$@"
