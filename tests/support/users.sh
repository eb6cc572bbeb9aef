# shellcheck shell=bash
# Runs commands as a normal user, who exists only in a private mount namespace.
# shellcheck disable=SC2016 # a line for another shell

USER_ID=54321
# A command that as_user runs as root, with the command that becomes the user as its arguments.
user_wrapper=()
tests=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# as_user SUBORDINATE_RANGE COMMAND...: the command runs on a rig, in a copy of the tests and the build.
as_user() (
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
        mount --bind subids /etc/subgid; exec "$@"' sh "${user_wrapper[@]}" \
        setpriv --reuid $USER_ID --regid $USER_ID --clear-groups \
        env -i -C "$home" PATH=/usr/bin:/bin HOME="$home" LD_LIBRARY_PATH="$home/build" \
        HUTCH_TEST_NAME="$HUTCH_TEST_NAME" tests/with_rig.sh embedded build "$@"
)

# passes_as_user SUBORDINATE_RANGE COMMAND...: runs other tests with as_user. Their output is shown only if they
# fail, and is indented, so that their results are not taken for those of this suite.
passes_as_user() { as_user "$@" >printed 2>&1 || fail "$(sed 's/^/    /' printed)"; }
