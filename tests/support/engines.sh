# shellcheck shell=bash
# Adds shorthands for the sandbox "box" to check.sh.
# shellcheck source=tests/support/check.sh
. "$(dirname "${BASH_SOURCE[0]}")/check.sh"

# $cli is the engine's command-line program, if it has one.
cli=${HUTCH_ENGINE/apple/container}
busybox=${HUTCH_TEST_IMAGES}busybox
export cli busybox
box() { hutch start --id box --image "$busybox" "$@" >/dev/null; }
inside() { hutch exec box -- "$@"; }
