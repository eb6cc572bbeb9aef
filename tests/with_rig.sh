#!/usr/bin/env bash
# Usage: with_rig.sh RIG BUILD_DIRECTORY COMMAND...
# Runs a command with private state, test images and an engine of its own, and removes them after.
# shellcheck disable=SC2016 # a line for another shell
set -eu
tests=$(cd "$(dirname "$0")" && pwd)
export HUTCH_TEST_RIG=$tests/support/rigs/$1.sh
if [ -z "${HUTCH_TEST_ISOLATED-}" ] && "$HUTCH_TEST_RIG" needs_namespaces; then
    # An engine's bridges, ports and files under /run stay in these namespaces, and end with them.
    HUTCH_TEST_ISOLATED=1 exec unshare --net --mount sh -ec 'PATH=$PATH:/usr/sbin:/sbin
        ip link set lo up; mount -t tmpfs run /run; exec "$@"' sh "$0" "$@"
fi
HUTCH_TEST_BUILD=$(cd "$2" && pwd)
HUTCH_TEST_DIR=$(cd "$(mktemp -d)" && pwd -P)
export HUTCH_TEST_BUILD HUTCH_TEST_DIR
shift 2

unset HUTCH_ENGINE HUTCH_TRANSPORT HUTCH_ENGINE_TIMEOUT
# This path is deliberately too long for a socket address, and has characters that break mount options.
export HUTCH_HOME="$HUTCH_TEST_DIR/state, with: odd characters/and-a-path-that-is-longer-than-the-address-of-a-unix-socket-can-ever-be"
export PATH="$HUTCH_TEST_BUILD:$PATH:/usr/sbin:/sbin"

clean_up() {
    "$HUTCH_TEST_RIG" down
    rm -rf "$HUTCH_TEST_DIR"
}
trap clean_up EXIT
settings=$("$HUTCH_TEST_RIG" up)
eval "$settings"
"$@"
