#!/usr/bin/env bash
# The other suites again, as a normal user. Root makes that user in a private mount namespace.
# shellcheck disable=SC2016 # single quotes hold lines for the sandbox
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../support/check.sh"

tests=$(cd "$(dirname "$0")/.." && pwd)
USER_ID=54321

# as_user SUBORDINATE_RANGE COMMAND...: the command runs in a copy of the tests and the build.
as_user() {
    [ "$(id -u)" = 0 ] || fail "this suite needs root, to make a user"
    home=$(mktemp -d)
    trap 'rm -rf "$home"' EXIT
    mkdir "$home/build"
    cp -r "$tests" "$home"
    cp -P "$HUTCH_TEST_BUILD"/{hutch,libhutch.so*,tests/contract} "$home/build"
    chown -R $USER_ID:$USER_ID "$home"
    { cat /etc/passwd && echo "tester:x:$USER_ID:$USER_ID::$home:/bin/sh"; } >passwd
    echo "$1" >subids
    chmod 644 passwd subids
    shift
    unshare --mount sh -ec 'mount --bind passwd /etc/passwd; mount --bind subids /etc/subuid
        mount --bind subids /etc/subgid; exec "$@"' sh \
        setpriv --reuid $USER_ID --regid $USER_ID --clear-groups \
        env -i -C "$home" PATH=/usr/bin:/bin HOME="$home" LD_LIBRARY_PATH="$home/build" \
        tests/with_rig.sh embedded build "$@"
}

SUITES='contract && for suite in tests/cli/*_test.sh; do "$suite" || exit; done'

test_with_subordinate_ids() {
    as_user tester:700000:65536 sh -c "$SUITES && tests/slow/crash_test.sh test_start_killed_while_the_runtime_works"
}

test_with_one_id() {
    as_user "" sh -c "$SUITES"
}

run_tests "$@"
